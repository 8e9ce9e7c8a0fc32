#include <falx.h>

int checked_half(int value);

kernel void one(global const int *in, global int *out) {
    size_t i = get_global_id(0) + get_global_size(0) * get_global_id(1);
    assert(in[i] != 7);
    out[i] = in[i] + 1;
}

kernel void increment(global const int *in, global int *out) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }

kernel void through_module(global const int *in, global int *out) {
    out[get_global_id(0)] = checked_half(in[get_global_id(0)]);
}

__attribute__((noinline)) static int checked(int value) {
    assert(value != 7);
    return value;
}

/* A failing work-item leaves the others with barriers ahead, in a loop and in a function. */
__attribute__((noinline)) static int rotated(local int *tile, int value) {
    tile[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    value = tile[(get_local_id(0) + 1) % get_local_size(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    return value;
}

kernel void in_a_loop(global const int *in, global int *out, int rounds) {
    local int tile[16];
    int value = in[get_global_id(0)];
    for (int round = 0; round < rounds; round++) value = rotated(tile, checked(value)) + 1;
    out[get_global_id(0)] = value;
}

#define TEN(text) text text text text text text text text text text
#define EXPANDED_ASSERT(condition) assert(condition)

kernel void long_text(global const int *in, global int *out) {
    EXPANDED_ASSERT(in[get_global_id(0)] != 7 && TEN(TEN("größe → 大 %d")));
}

kernel void endless_text(global const int *in, global int *out) {
    EXPANDED_ASSERT(in[get_global_id(0)] != 7 && TEN(TEN(TEN("大大大"))));
}
