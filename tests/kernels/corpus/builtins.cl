#include "common.h"

/* Each result goes to a row of its own. */
#define PUT(value) out[row++ * 256 + GID] = (value);
#define FLOATS(name, results)                                                                  \
    kernel void name(global const float *in, global float *out) {                              \
        float x = in[GID], y = in[GID + 256], p = fabs(x) + 0.1f, u = x / 2.1f, whole;         \
        int row = 0, n = GID % 5 + 1, part;                                                    \
        results                                                                                \
    }

FLOATS(circular, PUT(acos(u)) PUT(acospi(u)) PUT(asin(u)) PUT(asinpi(u)) PUT(atan(x)) PUT(atan2(x, y)) PUT(atanpi(x))
       PUT(atan2pi(x, y)) PUT(cos(x)) PUT(cospi(x)) PUT(sin(x)) PUT(sinpi(x)) PUT(tan(u)) PUT(tanpi(u / 3))
       PUT(degrees(x)) PUT(radians(x)))
FLOATS(exponential, PUT(acosh(p + 1)) PUT(asinh(x)) PUT(atanh(u)) PUT(cosh(x)) PUT(sinh(x)) PUT(tanh(x)) PUT(exp(x))
       PUT(exp2(x)) PUT(exp10(x)) PUT(expm1(x)) PUT(log(p)) PUT(log2(p)) PUT(log10(p)) PUT(log1p(p)) PUT(logb(p))
       PUT(cbrt(x)))
FLOATS(powers, PUT(pow(p, y)) PUT(pown(p, -n)) PUT(powr(p, y)) PUT(rootn(p, -n)) PUT(rsqrt(p)) PUT(sqrt(p))
       PUT(hypot(x, y)) PUT(erf(x)) PUT(erfc(x)) PUT(tgamma(p)) PUT(lgamma(p)) PUT(lgamma_r(-p - 0.01f, &part) + part)
       PUT(ldexp(x, -n)) PUT(ilogb(p)) PUT(frexp(x, &part) + part) PUT(isnan(nan((uint)n))))
FLOATS(rounding, PUT(ceil(x)) PUT(floor(x)) PUT(rint(x)) PUT(round(x)) PUT(trunc(x)) PUT(fract(x, &whole) + 2 * whole)
       PUT(modf(x, &whole) + 2 * whole) PUT(fmod(x, p)) PUT(remainder(y, p)) PUT(remquo(y, p, &part) + part % 8)
       PUT(copysign(x, y)) PUT(fdim(x, y)) PUT(nextafter(x, y)) PUT(maxmag(x, y)) PUT(minmag(x, y)) PUT(sign(x)))
FLOATS(common, PUT(fmax(x, y)) PUT(fmin(x, y)) PUT(max(x, y)) PUT(min(x, y)) PUT(clamp(x, -1.0f, p)) PUT(mad(x, y, p))
       PUT(mix(x, y, 0.25f)) PUT(step(x, y)) PUT(smoothstep(-1.0f, p, y)) PUT(bitselect(x, y, -0.0f))
       PUT(select(x, y, n - 2)) PUT(native_divide(x, p)) PUT(native_recip(p)) PUT(native_powr(p, y))
       PUT(half_divide(x, p)) PUT(half_recip(p) + half_powr(p, y)))
FLOATS(approximate, PUT(native_cos(x) + half_cos(x)) PUT(native_sin(x) + half_sin(x)) PUT(native_tan(u) + half_tan(u))
       PUT(native_exp(x) + half_exp(x)) PUT(native_exp2(x) + half_exp2(x)) PUT(native_exp10(x) + half_exp10(x))
       PUT(native_log(p) + half_log(p)) PUT(native_log2(p) + half_log2(p)) PUT(native_log10(p) + half_log10(p))
       PUT(native_sqrt(p) + half_sqrt(p)) PUT(native_rsqrt(p) + half_rsqrt(p)))

kernel void geometric(global const float4 *in, global float4 *out) {
    float4 a = in[GID], b = in[GID + 256], whole;
    int4 exponents;
    int row = 0;
    PUT(cross(a, b)) PUT((float4)(cross(a.xyz, b.xyz), dot(a.xy, b.xy))) PUT(normalize(a)) PUT(fast_normalize(a))
    PUT((float4)(length(a), distance(a, b), fast_length(a.xyz), fast_distance(a.xy, b.xy)))
    PUT(clamp(a, -1.0f, 1.0f)) PUT(mix(a, b, 0.3f)) PUT(fmax(a, 0.5f)) PUT(step(0.1f, a)) PUT(ldexp(a, (int4)-3))
    PUT(frexp(a, &exponents) + convert_float4(exponents + ilogb(b))) PUT(fract(a, &whole) + 2 * whole)
    PUT(shuffle2(a, b, as_uint4(a) >> 9)) PUT(smoothstep(-1.0f, 1.0f, a))
}

#define INTEGERS(T)                                                                                     \
    kernel void integers_##T(global const T *in, global T *out) {                                       \
        T a = in[GID], b = in[GID + 256], c = in[GID + 512];                                            \
        int row = 0;                                                                                    \
        PUT(as_##T(abs(a))) PUT(as_##T(abs_diff(a, b))) PUT(add_sat(a, b)) PUT(sub_sat(a, b)) PUT(hadd(a, b)) \
        PUT(rhadd(a, b)) PUT(clamp(a, min(b, c), max(b, c))) PUT(clz(a)) PUT(mad_hi(a, b, (T)0))        \
        PUT(mad_sat(a, b, c)) PUT(mul_hi(a, b)) PUT(rotate(a, b)) PUT(popcount(a)) PUT(select(a, b, c)) \
    }
INTEGERS(char) INTEGERS(ushort) INTEGERS(int) INTEGERS(uint2) INTEGERS(short4) INTEGERS(long)

kernel void widening(global const int *in, global long *out) {
    int a = in[GID], b = in[GID + 256], row = 0;
    PUT(upsample(a, (uint)b)) PUT(upsample((uchar)a, (uchar)b)) PUT(upsample((short)a, (ushort)b))
    PUT(mul24(a >> 20, b >> 20)) PUT(mad24(a >> 20, b >> 20, -5)) PUT(mul24((uint)a >> 16, (uint)b >> 16))
    PUT(mad24((uint)a >> 16, (uint)b >> 17, 9u))
}

kernel void transfers(global const float *in, global float *out, global ushort *bits, constant short *shorts) {
    global half *halves = (global half *)bits + GID * 16;
    float8 eight = vload8(GID, in + 1);
    vstorea_half4_rtz(eight.lo, 0, halves);
    vstore_half3(eight.s456, 1, halves + 1);
    vstore_half_rtp(eight.s7, 7, halves);
    vstore_half2_rtn(eight.s01, 4, halves);
    vstore_half(eight.s2, 10, halves);
    float scratch[5];
    vstore3(vload_half3(1, halves), 0, scratch + 1);
    scratch[0] = vload_half(7, halves), scratch[4] = vloada_half2(4, halves).y;
    vstore16((float16)(vload4(0, scratch + GID % 2), eight, convert_float4(vload4(GID, shorts))), GID, out);
}
