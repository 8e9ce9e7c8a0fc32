#include <falx.h>

typedef struct { float gain; int offset; short tags[2]; } Settings;

kernel void add(global const int *a, global int *b, int k) { b[get_global_id(0)] = a[get_global_id(0)] + k; }

kernel void every_kind(global float *out, constant float *table, local float *scratch, char small, float3 point,
                       ulong2 pair, Settings settings) {
    size_t own = get_local_id(0);
    scratch[own] = table[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = settings.gain * scratch[get_local_size(0) - 1 - own] + settings.offset + settings.tags[1]
                            + small + point.z + pair.y;
}

kernel void erased(global void *anything, global uchar *bytes) { *bytes = *(global float *)anything; }

typedef union { float real; int whole; } Either;

kernel void tune(global Settings *all, global const Either *more, Settings by) {
    all->gain *= by.gain;
    all->offset += by.offset + more->whole;
}

kernel __attribute__((reqd_work_group_size(4, 2, 1))) void shaped(global uint *out) {
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] = 10 * get_local_id(1) + get_local_id(0);
}

kernel void specialized(global float *out) {
    out[0] = SPEC_CONSTANT(1, 3) * SPEC_CONSTANT(2, 0.5f) + (SPEC_CONSTANT(3, (bool)false) ? 100 : 0)
             + (SPEC_CONSTANT(4, 0l) >> 32);
}

kernel void unfused(global float *out, float a, float b, float c) {
#pragma OPENCL FP_CONTRACT OFF
    out[0] = a * b + c;
}

kernel void greeting(int number, float2 pair) { printf("grüße \"%s\" %d%% %.1f %v2hlf\n", "a\\b", number, 1.5f, pair); }
