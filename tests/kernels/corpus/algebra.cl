#include "common.h"

kernel void gemm_2d(global const float *a, global const float *b, global float *c, float alpha, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i >= n || j >= n) return;
    c[i * n + j] *= alpha;
    for (int k = 0; k < n; k++) c[i * n + j] += alpha * a[i * n + k] * b[k * n + j];
}

kernel __attribute__((reqd_work_group_size(8, 8, 1)))
void tiled_product_2d(global const float *restrict a, global const float *restrict b, global float *restrict c, int n) {
    local float left[8][9], right[8][9];
    int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int tile = 0; tile < n; tile += 8) {
        left[y][x] = a[row * n + tile + x];
        right[y][x] = b[(tile + y) * n + column];
        SYNC;
#pragma unroll
        for (int k = 0; k < 8; k++) sum = fma(left[y][k], right[k][x], sum);
        SYNC;
    }
    c[row * n + column] = sum;
}

kernel void correlation(global const float *data, global float *out, int n) {
    int i = GID;
    float mean = 0, spread = 0;
    for (int k = 0; k < n; k++) mean += data[k * 256 + i];
    mean /= (float)n;
    for (int k = n - 1; k >= 0; --k) spread += pown(data[k * 256 + i] - mean, 2);
    spread = sqrt(spread / n);
    out[i] = spread <= 0.005f ? 1.0f : spread;
}

kernel void lower_upper(global float *matrices, local float *tile, int n) {
    global float *own = matrices + get_group_id(0) * n * n;
    int t = LID;
    for (int k = t; k < n * n; k += get_local_size(0)) tile[k] = own[k] + (k % (n + 1) == 0 ? 40 : 0);
    SYNC;
    for (int i = 0; i < n - 1; i++) {
        if (t > i && t < n) {
            for (int j = 0; j < i; j++) tile[t * n + i] -= tile[t * n + j] * tile[j * n + i];
            tile[t * n + i] /= tile[i * n + i];
        }
        SYNC;
        if (t > i && t < n)
            for (int j = 0; j <= i; j++) tile[(i + 1) * n + t] -= tile[(i + 1) * n + j] * tile[j * n + t];
        SYNC;
    }
    for (int k = t; k < n * n; k += get_local_size(0)) own[k] = tile[k];
}

kernel void sparse_product(global const float *values, global const uint *columns, constant int *lengths,
                           global const float *x, global float *y) {
    float sum = 0;
    for (int k = 0, end = lengths[GID / 32] & 15; k < end; k++) sum += values[k * 256 + GID] * x[columns[k * 256 + GID] % 4096];
    y[GID] = sum;
}

static float2 times(float2 a, float2 b) { return (float2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
static void butterfly(float2 *a, float2 *b) {
    float2 first = *a;
    *a = first + *b;
    *b = first - *b;
}

kernel void fourier(global float2 *signal) {
    const int reversed[] = {0, 4, 2, 6, 1, 5, 3, 7};
    float2 points[8];
    for (int k = 0; k < 8; k++) points[k] = signal[GID * 8 + reversed[k]];
    for (int span = 1; span < 8; span <<= 1)
        for (int k = 0; k < 8; k++) {
            if (k & span) continue;
            float cosine, sine = sincos(-M_PI_F * (k & (span - 1)) / span, &cosine);
            points[k + span] = times(points[k + span], (float2)(cosine, sine));
            butterfly(&points[k], &points[k + span]);
        }
    for (int k = 0; k < 8; k++) signal[GID * 8 + k] = points[k];
}
