#include "common.h"

/* LLVM makes one instruction of each of these reversals. */
kernel void reversals(global uint *words, global uchar *bytes, global ulong *longs) {
    uint x = words[GID];
    x = (x >> 1 & 0x55555555) | (x & 0x55555555) << 1;
    x = (x >> 2 & 0x33333333) | (x & 0x33333333) << 2;
    x = (x >> 4 & 0x0f0f0f0f) | (x & 0x0f0f0f0f) << 4;
    x = (x >> 8 & 0x00ff00ff) | (x & 0x00ff00ff) << 8;
    words[GID] = x >> 16 | x << 16;
    uchar y = bytes[GID];
    y = (y & 0xf0) >> 4 | (y & 0x0f) << 4;
    y = (y & 0xcc) >> 2 | (y & 0x33) << 2;
    bytes[GID] = (y & 0xaa) >> 1 | (y & 0x55) << 1;
    ulong z = longs[GID], reversed = 0;
#pragma unroll
    for (int k = 0; k < 64; k++, z >>= 1) reversed = reversed << 1 | (z & 1);
    longs[GID] = reversed;
}

/* LLVM makes an intrinsic of this test, which llvm-spirv gets wrong. */
kernel void products(global uint *data) {
    uint a = data[GID] >> (GID & 31), b = data[GID + 256] >> 16 | 1;
    data[GID] = a > UINT_MAX / b ? 7 : a * b;
}

/* As OpenCL C 2.0, these generic pointers have no one address space. */
typedef struct { uint *words; uint len; } Writer;
void put(Writer *writer, uint word) { writer->words[writer->len++] = word; }

kernel void writers(global uint *data) {
    uint own[6];
    Writer near = {(uint *)(((size_t)own + 7) & ~(size_t)7), 0};
    put(&near, data[GID]);
    put(&near, 5);
#if __OPENCL_C_VERSION__ >= 200
    Writer far = {data + 256 + 2 * GID, 0};
    put(&far, near.words[0] * near.words[1]);
    put(&far, near.len);
#else
    vstore2((uint2)(near.words[0] * near.words[1], near.len), GID, data + 256);
#endif
}

#if __OPENCL_C_VERSION__ >= 200
global const float EDGES[] = {0.5f, -1};
float mirrored(const float *tile, const float *all, int index) {
    const float *chosen = index < 0 ? all + 256 - index : index >= 64 ? EDGES + (index & 1) : tile + index;
    return *chosen;
}
#else
constant float EDGES[] = {0.5f, -1};
float mirrored(local const float *tile, global const float *all, int index) {
    return index < 0 ? all[256 - index] : index >= 64 ? EDGES[index & 1] : tile[index];
}
#endif

kernel void halo(global float *data, int reach) {
    local float tile[64];
    tile[LID] = data[GID];
    SYNC;
    data[GID] = mirrored(tile, data, LID - reach) + mirrored(tile, data, LID + reach);
}

/* A loop that may pass by its barriers. */
kernel void sometimes(global uint *data, int rounds) {
    local uint tile[64];
    uint own = data[GID];
    for (int round = 0; round < rounds; round++) {
        if (data[256 + round] & 1) {
            tile[LID] = own;
            SYNC;
            own += tile[63 - LID];
            SYNC;
        }
        own *= 3;
    }
    data[GID] = own;
}
