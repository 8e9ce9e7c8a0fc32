#include "common.h"

static uint scan_group(uint value, local uint *scratch) {
    size_t at = LID + get_local_size(0);
    scratch[LID] = 0;
    scratch[at] = value;
    SYNC;
    for (uint distance = 1; distance < get_local_size(0); distance *= 2) {
        uint earlier = scratch[at - distance];
        SYNC;
        scratch[at] += earlier;
        SYNC;
    }
    return scratch[at - 1];
}

kernel void scan(global uint4 *data, local uint *scratch) {
    uint4 own = data[GID];
    own.y += own.x, own.z += own.y, own.w += own.z;
    data[GID] = own + scan_group(own.w, scratch);
}

kernel void bitonic_sort(global int *keys) {
    local int tile[128];
    tile[LID] = keys[get_group_id(0) * 128 + LID];
    tile[LID + 64] = keys[get_group_id(0) * 128 + LID + 64];
    for (uint size = 2; size <= 128; size <<= 1)
        for (uint stride = size / 2; stride; stride >>= 1) {
            SYNC;
            uint low = 2 * LID - (LID & (stride - 1));
            if ((tile[low] > tile[low + stride]) == !(low & size)) {
                int kept = tile[low];
                tile[low] = tile[low + stride];
                tile[low + stride] = kept;
            }
        }
    SYNC;
    vstore2(vload2(LID, tile), GID, keys);
}

kernel void histogram(global const uchar4 *pixels, volatile global uint *bins) {
    volatile local uint own[64];
    own[LID] = 0;
    SYNC;
    uchar4 pixel = pixels[GID] >> (uchar4)2;
    atomic_inc(&own[pixel.x]);
    atomic_add(&own[pixel.y], 3);
    atomic_sub(&own[pixel.z], 2);
    atomic_dec(&own[pixel.w]);
    SYNC;
    atomic_add(&bins[LID], own[LID]);
}

kernel void extremes(global const int *values, global int *out, global float *swapped) {
    int value = values[GID];
    global uint *plain = (global uint *)out;
    atomic_min(out, value), atomic_max(out + 1, value), atomic_min(plain + 2, value), atomic_max(plain + 3, value);
    atomic_and(out + 4, value | 0x7ff0ff0f), atomic_or(out + 5, value & 0x101), atomic_xor(out + 6, value);
    for (int seen = 0, expected = 1; seen != expected;) seen = atomic_cmpxchg(out + 7, expected = seen, (uint)seen + value);
    swapped[GID + 256] = atomic_xchg(swapped + GID, 1.5f);
    mem_fence(CLK_GLOBAL_MEM_FENCE);
}

typedef struct { int first, count; } Node;

kernel void frontier(global const Node *nodes, global const ushort *edges, global const char *active, global int *reached) {
    if (GID < 200 && active[GID] > 0) {
        Node node = nodes[GID];
        for (int e = node.first & 2047, end = e + (node.count & 7); e < end; e++) atomic_or(reached + edges[e] % 4096, 1);
    }
}

kernel void staged(global const float4 *in, global float4 *out, global const int *column, global int *row) {
    local float4 stage[64];
    local int gathered[64];
    event_t events[2] = {async_work_group_copy(stage, in + get_group_id(0) * 64, 64, 0),
                         async_work_group_strided_copy(gathered, column + get_group_id(0), 64, 5, 0)};
    wait_group_events(2, events);
    prefetch(in + GID, 1);
    stage[LID] = stage[LID].wzyx;
    row[GID] = gathered[63 - LID];
    SYNC;
    event_t back = async_work_group_strided_copy(out + get_group_id(0), stage, 64, 4, 0);
    wait_group_events(1, &back);
}

kernel void digests(global uint *words) {
    uint a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476;
    union { uint whole[4]; uchar bytes[16]; } key = {{words[GID], words[GID + 256], 0x80}};
    for (int k = 0; k < 16; k++) {
        uint mixed = k < 8 ? bitselect(d, c, b) : b ^ c ^ d, last = d;
        d = c, c = b;
        b += rotate(a + mixed + key.bytes[k * 7 % 16], (uint)k + 3) + (b << 5 | b >> 27);
        a = last;
    }
    words[GID] = a ^ b ^ c ^ d;
}

kernel void geometry_2d(global uint *out) {
    uint at = 16 * (get_global_id(1) * get_global_size(0) + get_global_id(0));
    for (uint axis = 0; axis < get_work_dim(); axis++) {
        out[at++] = get_local_id(axis) + 100 * get_group_id(axis);
        out[at++] = get_local_size(axis) + 100 * get_num_groups(axis) + get_global_offset(axis);
    }
}

kernel void branch_after_barrier(global int *data) {
    local int tile[64];
    tile[LID] = data[GID];
    SYNC;
    if (LID == 5) data[GID] = tile[9];
}

kernel void branch_after_loop(global const float *in, global float *out, int n) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += in[k * 256 + GID];
    if (sum > 0) out[GID] = sum;
}
