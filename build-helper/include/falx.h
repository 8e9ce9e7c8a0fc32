/* assert(), specialisation constants and the device libraries, for OpenCL C that is compiled to SPIR-V.
 * From OpenCL C 2.0 on, the libraries take pointers to any memory but constant; before that, to private memory. */
#ifndef FALX_H
#define FALX_H

void __devicelib_assert_fail(constant const char *expression, constant const char *file, int line,
                             constant const char *function, ulong global0, ulong global1, ulong global2,
                             ulong local0, ulong local1, ulong local2);

#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
#define assert(condition)                                                                                    \
    ((condition) ? (void)0                                                                                   \
                 : __devicelib_assert_fail(#condition, __FILE__, __LINE__, __func__, get_global_id(0),       \
                                           get_global_id(1), get_global_id(2), get_local_id(0),              \
                                           get_local_id(1), get_local_id(2)))
#endif

/* The specialisation constant with a literal id. Its type is that of `fallback`, a literal too. */
#define SPEC_CONSTANT(id, fallback) __spirv_SpecConstant(id, fallback)
#define FALX_SPEC(T) T __attribute__((overloadable, const)) __spirv_SpecConstant(int id, T fallback);
FALX_SPEC(bool) FALX_SPEC(char) FALX_SPEC(uchar) FALX_SPEC(short) FALX_SPEC(ushort)
FALX_SPEC(int) FALX_SPEC(uint) FALX_SPEC(long) FALX_SPEC(ulong) FALX_SPEC(float) FALX_SPEC(double)

#define FALX_PURE __attribute__((const))
#define FALX_1(name) FALX_PURE float __devicelib_##name##f(float); FALX_PURE double __devicelib_##name(double);
#define FALX_2(name) \
    FALX_PURE float __devicelib_##name##f(float, float); FALX_PURE double __devicelib_##name(double, double);
FALX_1(acos) FALX_1(acosh) FALX_1(asin) FALX_1(asinh) FALX_1(atan) FALX_1(atanh) FALX_1(cbrt) FALX_1(ceil)
FALX_1(cos) FALX_1(cosh) FALX_1(cospi) FALX_1(erf) FALX_1(erfc) FALX_1(exp) FALX_1(exp10) FALX_1(exp2)
FALX_1(expm1) FALX_1(fabs) FALX_1(floor) FALX_1(lgamma) FALX_1(log) FALX_1(log10) FALX_1(log1p) FALX_1(log2)
FALX_1(logb) FALX_1(round) FALX_1(rsqrt) FALX_1(sin) FALX_1(sinh) FALX_1(sinpi) FALX_1(sqrt) FALX_1(tan)
FALX_1(tanh) FALX_1(tgamma) FALX_1(trunc)
FALX_2(atan2) FALX_2(copysign) FALX_2(fdim) FALX_2(fmax) FALX_2(fmin) FALX_2(fmod) FALX_2(hypot)
FALX_2(nextafter) FALX_2(pow) FALX_2(remainder)

#define FALX_OTHERS(T, suffix)                            \
    FALX_PURE T __devicelib_fma##suffix(T, T, T);         \
    FALX_PURE int __devicelib_ilogb##suffix(T);           \
    FALX_PURE T __devicelib_ldexp##suffix(T, int);        \
    FALX_PURE T __devicelib_scalbn##suffix(T, int);       \
    FALX_PURE T __devicelib_scalbln##suffix(T, long);     \
    T __devicelib_frexp##suffix(T, int *exponent);        \
    T __devicelib_modf##suffix(T, T *whole);              \
    T __devicelib_remquo##suffix(T, T, int *quotient);
FALX_OTHERS(float, f)
FALX_OTHERS(double, )

typedef struct { int quot, rem; } div_t;
typedef struct { long quot, rem; } ldiv_t, lldiv_t;
FALX_PURE int __devicelib_abs(int);
FALX_PURE long __devicelib_labs(long);
FALX_PURE long __devicelib_llabs(long);
div_t __devicelib_div(int, int);
ldiv_t __devicelib_ldiv(long, long);
lldiv_t __devicelib_lldiv(long, long);

void *__devicelib_memcpy(void *to, const void *from, size_t bytes);
void *__devicelib_memset(void *to, int byte, size_t bytes);
int __devicelib_memcmp(const void *left, const void *right, size_t bytes);

#undef FALX_SPEC
#undef FALX_PURE
#undef FALX_1
#undef FALX_2
#undef FALX_OTHERS
#endif
