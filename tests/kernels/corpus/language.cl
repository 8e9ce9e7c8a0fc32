#include "common.h"

typedef struct __attribute__((packed)) { char tag; int value; short more; uchar last; } Packed;
typedef struct { short weight; float2 point; long id; } Entry;

constant Entry ENTRIES[3] = {{-3, (float2)(1.5f, -2), 1l << 40}, {7, (float2)(0, 4), -5}, {0}};
constant char GREETING[] = "grüße \"?\?/\" \\";
constant int GRID[2][3] = {{1, -2, 3}, {4, 5}};

kernel void jumps(global int *data) {
    uint value = data[GID], steps = 0;
    if (value & 1) goto odd;
even:
    value >>= 1;
    if (++steps > 9) goto done;
odd:
    switch (value % 11 + data[4095 - GID] % 2) {
    case 0: value += 5;
    case 1: case 7: value ^= 0x55; break;
    case 2: goto even;
    case 3: data[GID] = -1; return;
    case 9: do value = value * 3 + 1; while (value % 4 == 0 && steps++ < 20); break;
    default: value -= 3;
    }
    if (steps++ < 14) goto even;
done:
    data[GID] = value + steps;
}

kernel void swaps(global long *data, int n) {
    ulong a = data[GID], b = 1, c = 2;
    for (int k = GID % 5; k < n; k++) {
        ulong first = a;
        a = b, b = c, c = first + k;
    }
    switch (c & 0x8000000100000001) {
    case 0x100000000: a = ~a; break;
    case 0x8000000100000001: a *= b; break;
    case 1: a /= b | 1; break;
    }
    data[GID] = a - 2 * b + 3 * c;
}

kernel void tables(global long *out, global float *points) {
    Entry entry = ENTRIES[GID % 3];
    constant char *word = GID & 1 ? "three" : GREETING + 2;
    long hash = GRID[GID & 1][GID % 3];
    while (*word) hash = hash * 7 + *word++;
    out[GID] = entry.id + entry.weight + hash + GREETING[GID % sizeof GREETING];
    points[GID] = entry.point.x - entry.point.y;
}

kernel void layouts(global Packed *packed, global int *out, char small, short2 pair, ulong wide, float4 vector) {
    Packed own = packed[GID];
    own.value = (uint)own.value + own.tag * own.more;
    packed[GID] = own;
    union { float real; uint bits; ushort halves[2]; } pun = {.real = vector.z * GID};
    pun.halves[0] ^= pair.y;
    int zeros[24] = {0};
    zeros[GID % 24] = small;
    out[GID] = pun.bits + zeros[own.last % 24] + (int)wide;
}

kernel void narrow(global char *bytes, global ushort *shorts, global int *out) {
    char a = bytes[GID], b = bytes[GID + 256] | 1;
    ushort s = shorts[GID], t = shorts[GID + 256];
    bytes[GID] = (char)(a * b) >> (s & 7);
    shorts[GID] = (uint)s * t + (s << (t & 15));
    out[GID] = a / b + a % (b | 2) * 256 + (a < b) + ((uchar)a < (uchar)b) * 2 + -s / 7 + (short)t % 9;
}

kernel void vectors(global int8 *wide, global uchar16 *bytes, global float4 *floats, global short4 *shorts) {
    int8 v = wide[GID];
    v.even = v.hi >> (v.lo & 15);
    v.s37 = v.s01 / (v.s45 >> 20 | 2) + (v.s26 < v.s51);
    wide[GID] = v > 0 && (v & 1) == 0 ? ~v : v % 1000;
    uchar16 b = bytes[GID];
    bytes[GID] = b.sfedcba9876543210 * b + as_uchar16(v.lo) + shuffle(b, b);
    float4 f = floats[GID];
    f[GID & 3] = f[(GID >> 2) & 3];
    floats[GID] = select(f, -f.wwxy, isgreater(f, f.yzwx)) + (any(f > 1.5f) ? 1.0f : 0.0f) + (all(f < 1) ? f : 2 * f);
    shorts[GID] = !shorts[GID] | (shorts[GID] <= (short4)(-9, 0, 9, 99)) << (short4)3;
}

kernel void conversions(global const float4 *floats, global const int4 *ints, global int4 *out, global float4 *back) {
    float4 f = floats[GID] * 100;
    int4 i = ints[GID];
    out[GID] = convert_int4_rtp(f) + convert_int4_rtn(f) * 3 + convert_int4_rte(f) * 5 + convert_int4(f) * 7;
    out[GID + 256] = convert_int4(convert_char4_sat(f)) + convert_int4(convert_uchar4_sat(i >> 22)) * 256;
    out[GID + 512] = convert_int4_sat(as_uint4(i)) ^ as_int4(convert_uint4_sat(i) >> 1) ^ convert_int4(convert_short4_sat(i >> 15));
    out[GID + 768] = as_int4(convert_float4_rtz(i)) - as_int4(convert_float4_rtp(as_uint4(i))) / 2;
    out[GID + 1024] = (int4)(convert_int_sat(f.x * 1e8f), convert_ushort_sat(i.x), (uchar)fabs(f.y), (long)f.z);
    back[GID] = (float4)((float)(uint)i.x, (float)i.y, (float)(char)i.z, (float)((ulong)i.w >> 3));
}

kernel void orderings(global const float *in, global int *out) {
    float specials[] = {NAN, INFINITY, -0.0f, in[GID]}, a = specials[GID & 3], b = specials[GID >> 2 & 3];
    int tests[] = {a < b, !(a < b), a <= b, !(a >= b), a == b, a != b, islessgreater(a, b), isordered(a, b),
                   isunordered(a, b), isnan(a), isinf(a), isfinite(b), isnormal(b), a == a && signbit(a)};
    out[GID] = 0;
    for (int k = 0; k < 14; k++) out[GID] |= tests[k] << k;
}

kernel void doubled(global int *data) { data[GID] = (data[GID] >> 2) * 2; }
kernel void calls_a_kernel(global int *data) {
    doubled(data);
    doubled(data + 256);
}
