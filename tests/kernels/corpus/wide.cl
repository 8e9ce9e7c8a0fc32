/* Doubles and 64-bit atomics, which not every device has. */
#include "common.h"
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

constant double WEIGHTS[] = {0.1, -1e-310, 1e300, 1.0 / 3};

kernel void reaction_rates(global const double2 *state, global double *rates, global float *rounded, double scale) {
    double2 own = state[GID];
    double temperature = 300 + fabs(own.x) * 100;
    rates[GID] = scale * exp(own.y - 1200 / temperature) * pow(temperature, 0.3) + (long)(own.x * 1e12) % 7;
    rates[GID + 256] = WEIGHTS[GID & 3] * own.x + length(own) + (own.x > own.y ? own : -own).y;
    rounded[GID] = convert_float_rtz(own.x) + (float)own.y;
}

kernel void wide_atomics(global const long *values, global long *out) {
    atom_add(out, values[GID] >> 9);
    atom_min(out + 1, values[GID]);
    atom_max((global ulong *)out + 2, values[GID]);
    atom_xor(out + 3, values[GID]);
    atom_inc(out + 4);
    out[512 + GID] = atom_cmpxchg(out + 8 + GID, out[8 + GID] & ~(GID & 1), values[GID]);
}
