/* What OpenCL C 2.0 adds. Each kernel has a twin in 1.2 that gives the same result. */
#include "common.h"

#if __OPENCL_C_VERSION__ >= 200

global const int PRIMES[] = {2, 3, 5, 7};
typedef struct { float *items; local float *cache; int count; } View;

__attribute__((noinline)) static float sum(const float *items, int count) {
    float total = 0;
    for (const float *end = items + count; items < end; items++) total += *items;
    return total;
}
static float *middle(View *view) { return view->items + view->count / 2; }
static int pick(const int *table, int index) { return table[index & 3]; }

kernel void generic_pointers(global float *data, global int *numbers) {
    local float shared[64];
    float own[2] = {data[GID + 256], 1};
    shared[LID] = data[GID + 512];
    work_group_barrier(CLK_LOCAL_MEM_FENCE);
    View view = {data + 1024 + GID, shared, 6};
    float *to = data + GID;
    *to = sum(own, 2) + sum(view.cache, 3) + sum(middle(&view), 2);
    numbers[GID] = pick(PRIMES, GID) + pick(numbers + 256, GID) / 2 + ctz(numbers[GID] | 256);
}

kernel void c11_atomics(global const int *values, global int *out) {
    global atomic_int *cells = (global atomic_int *)out;
    local atomic_uint count;
    if (LID == 0) atomic_init(&count, 0);
    SYNC;
    atomic_fetch_add_explicit(&count, values[GID] & 3, memory_order_relaxed, memory_scope_work_group);
    atomic_fetch_min(cells, values[GID]);
    int seen = atomic_load(cells + 1);
    while (!atomic_compare_exchange_strong(cells + 1, &seen, seen ^ values[GID])) {}
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
    SYNC;
    atomic_store_explicit(cells + 2 + GID, atomic_load(&count), memory_order_release);
}

kernel void collectives(global const int *values, global int *out) {
    int own = values[GID] >> 8;
    global int *row = out + get_global_linear_id() * 8;
    row[0] = work_group_reduce_add(own);
    row[1] = work_group_scan_inclusive_max(own);
    row[2] = work_group_scan_exclusive_min((uint)own);
    row[3] = work_group_broadcast(own, 5) + get_local_linear_id() + get_enqueued_local_size(0);
    row[4] = !!work_group_any(own > 8200000) + 2 * !!work_group_all(own > -8200000);
}

#else

kernel void generic_pointers(global float *data, global int *numbers) {
    global float *shared = data + 512 + GID - LID;
    data[GID] = (data[GID + 256] + 1) + (shared[0] + shared[1] + shared[2]) + (data[GID + 1027] + data[GID + 1028]);
    int primes[] = {2, 3, 5, 7}, zeros = 0;
    while (!((numbers[GID] | 256) >> zeros & 1)) zeros++;
    numbers[GID] = primes[GID & 3] + numbers[256 + (GID & 3)] / 2 + zeros;
}

kernel void c11_atomics(global const int *values, global int *out) {
    atomic_min(out, values[GID]);
    atomic_xor(out + 1, values[GID]);
    out[2 + GID] = 0;
    for (int k = 0; k < 64; k++) out[2 + GID] += values[GID - LID + k] & 3;
}

kernel void collectives(global const int *values, global int *out) {
    global const int *group = values + GID - LID;
    int total = 0, most = INT_MIN, some = 0, every = 1;
    uint least = UINT_MAX;
    for (int k = 0; k < 64; k++) {
        int value = group[k] >> 8;
        total += value, some |= value > 8200000, every &= value > -8200000;
        if (k <= LID) most = max(most, value);
        if (k < LID) least = min(least, (uint)value);
    }
    vstore4((int4)(total, most, least, (group[5] >> 8) + LID + 64), 2 * GID, out);
    out[8 * GID + 4] = some + 2 * every;
}

#endif
