#include <falx.h>

/* Pairs of a library function's result and that of the built-in function that it must equal. */
#define PAIR(library, builtin) *out++ = library, *out++ = builtin;
#define ONE(name, suffix) PAIR(__devicelib_##name##suffix(x), name(x))
#define TWO(name, suffix) PAIR(__devicelib_##name##suffix(x, y), name(x, y))
#define MATH(kernel_name, T, s)                                                                                     \
    kernel void kernel_name(global T *out, T x, T y) {                                                              \
        ONE(acos, s) ONE(asin, s) ONE(asinh, s) ONE(atan, s) ONE(atanh, s) ONE(cbrt, s) ONE(ceil, s) ONE(cos, s)    \
        ONE(cosh, s) ONE(cospi, s) ONE(erf, s) ONE(erfc, s) ONE(exp, s) ONE(exp10, s) ONE(exp2, s) ONE(expm1, s)    \
        ONE(fabs, s) ONE(floor, s) ONE(ilogb, s) ONE(lgamma, s) ONE(log, s) ONE(log10, s) ONE(log1p, s)             \
        ONE(log2, s) ONE(logb, s) ONE(round, s) ONE(rsqrt, s) ONE(sin, s) ONE(sinh, s) ONE(sinpi, s) ONE(sqrt, s)   \
        ONE(tan, s) ONE(tanh, s) ONE(tgamma, s) ONE(trunc, s) TWO(atan2, s) TWO(copysign, s) TWO(fdim, s)           \
        TWO(fmax, s) TWO(fmin, s) TWO(fmod, s) TWO(hypot, s) TWO(nextafter, s) TWO(pow, s) TWO(remainder, s)        \
        PAIR(__devicelib_acosh##s(x + 1), acosh(x + 1)) PAIR(__devicelib_fma##s(x, y, x), fma(x, y, x))             \
        PAIR(__devicelib_ldexp##s(x, -3), x / 8) PAIR(__devicelib_scalbn##s(x, 2), x * 4)                           \
        PAIR(__devicelib_scalbln##s(x, 1l << 32), INFINITY)                                                         \
        int a, b;                                                                                                   \
        T c, d;                                                                                                     \
        PAIR(__devicelib_frexp##s(y, &a), frexp(y, &b)) PAIR(a, b)                                                  \
        PAIR(__devicelib_remquo##s(y, x, &a), remquo(y, x, &b)) PAIR(a, b)                                          \
        PAIR(__devicelib_modf##s(y, &c), modf(y, &d)) PAIR(c, d)                                                    \
    }
MATH(single_precision, float, f)
MATH(double_precision, double, )

kernel void integers(global long *out, int a, long b) {
    div_t small = __devicelib_div(a, 5);
    ldiv_t large = __devicelib_ldiv(b, 1000), larger = __devicelib_lldiv(b, -7);
    long results[] = {__devicelib_abs(a), __devicelib_labs(b), __devicelib_llabs(-b), small.quot, small.rem,
                      large.quot, large.rem, larger.quot, larger.rem};
    for (int k = 0; k < 9; k++) out[k] = results[k];
}

kernel void strings(global uchar *out, global const uchar *in, int count) {
    uchar own[8];
    __devicelib_memset(own, 0x1ee, 8);
    __devicelib_memcpy(__devicelib_memcpy(own, in, count), in, 0);
    __devicelib_memcpy(out, own, 8);
    out[8] = __devicelib_memcmp(own, in, count) == 0;
    out[9] = __devicelib_memcmp(own, in, 8) > 0;
    out[10] = __devicelib_memcmp(in, own, 8) < 0;
}

kernel void sines(global float *out, float x) {
    out[0] = __devicelib_sinf(x);
    out[1] = __devicelib_sin(x);
}

kernel void portable(global float *x) {
    x += get_global_id(0);
    *x = __devicelib_powf(__devicelib_erfcf(*x), __devicelib_floorf(*x));
}
