#include <falx.h>

kernel void triad(global float *a, global const float *b, global const float *c, global const float *s) {
    size_t i = get_global_id(0);
    assert(b[i] >= 0);
    assert(c[i] < 9);
    a[i] = b[i] + s[i] * c[i];
}
