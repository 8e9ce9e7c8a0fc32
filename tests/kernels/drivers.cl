/* Kernels that some driver miscompiles from source, so that the host must say what is right. */

/* A loop of barriers that is left in the middle, before a store that only some work-items make. */
kernel void shrinking(global int *data, int steps) {
    local int before[8], after[8];
    int own = get_local_id(0);
    bool is_computed;
    before[own] = data[own];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 0; step < steps; step++) {
        is_computed = false;
        if (own > step && own < 7 - step) {
            is_computed = true;
            after[own] = before[own - 1] + before[own + 1];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (step == steps - 1) break;
        if (is_computed) before[own] = after[own];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (is_computed) data[own] = after[own];
}

/* Each loop adds up `terms` until a sum overflows. */
kernel void overflowing(global uint *sums, global const uint *terms, uint start, ulong wide_start, uint limit) {
    uint direct = 0, named = 0, counted = 0, wide = 0;
    for (uint j = 0; j < limit; j++) {
        if (start + j < start) break;
        direct += terms[j];
    }
    for (uint j = 0; j < limit; j++) {
        uint sum = j + start;
        if (start > sum) break;
        named += terms[j];
    }
    for (uint i = start; i >= start; i++) counted += terms[i - start];
    for (ulong j = 0; wide_start + j >= wide_start; j++) wide += terms[j];
    vstore4((uint4)(direct, named, counted, wide), 0, sums);
}

/* In rusticl's private memory, zero is an address and null is not. */
typedef struct Link { struct Link *next; int value; } Link;

kernel void chained(global int *data) {
    int own = get_global_id(0), sum = 0;
    Link links[4];
    for (int k = 0; k < 4; k++) links[k] = (Link){k == own ? 0 : &links[(k + 1) % 4], data[k]};
    for (Link *link = links; link; link = link->next) sum += link->value;
    data[4 + own] = sum;
}

/* Too long to be inlined three times. */
uint mirror(uint x, local uint *tile) {
    for (uint step = 1; step < 32; step *= 2) {
        tile[get_local_id(0)] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        x = tile[get_local_id(0) ^ step] * 3 + tile[31 - get_local_id(0)] / (step + 2);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return x;
}

kernel void mirrored(global uint *out) {
    local uint tile[32];
    out[get_global_id(0)] = mirror(mirror(mirror(get_global_id(0), tile), tile), tile);
}

#if __OPENCL_C_VERSION__ >= 200
/* rusticl crashes on a read of private memory in a kernel that has none, even one that is never reached. */
kernel void near_or_far(global int *data, local int *near) {
    size_t own = get_global_id(0);
    near[own] = 7;
    int *either = own & 1 ? (int *)(near + own) : (int *)(data + own);
    data[own] = *either + 1;
}
#endif
