#include "common.h"

typedef struct { float x, y, z, charge; } Atom;
typedef struct { float4 velocity; int kind; short cell[3]; char flags[6]; } Particle;
typedef struct { float step, capacity; int border; float resistance[3]; } Chip;

kernel void heat_2d(global const float *power, global const float *before, global float *after, Chip chip, int n) {
    local float cells[8][8];
    int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * n + get_global_id(0);
    cells[y][x] = before[at];
    SYNC;
    bool computed = false;
    for (int step = 0; step < 3; step++) {
        float next = cells[y][x];
        computed = x > step && x < 7 - step && y > step && y < 7 - step;
        if (computed)
            next += chip.step * (power[at] + chip.resistance[step] * (cells[y - 1][x] + cells[y + 1][x] - 2 * next)
                                 + chip.capacity * (cells[y][max(x - 1, 0)] + cells[y][min(x + 1, 7)] - 2 * next));
        SYNC;
        cells[y][x] = next;
        if (step == (chip.border & 3)) break;
        SYNC;
    }
    after[at] = computed ? cells[y][x] : -1;
}

kernel void forces(global const float4 *positions, global const uint *neighbours, global float3 *force, float cutoff) {
    float3 own = positions[GID].xyz, total = 0;
    int j = 0;
    while (j < 12) {
        float3 delta = own - positions[neighbours[j++ * 256 + GID] & 4095].xyz;
        float squared = dot(delta, delta) + 0.5f;
        if (squared < 8 * cutoff) total += delta * (1.5f / (squared * squared) - 2) / squared;
    }
    vstore3(total, 0, (global float *)&force[GID]);
}

kernel void potential(global const Atom *atoms, global float *grid, int count) {
    local Atom cache[64];
    cache[LID] = atoms[GID];
    SYNC;
    float sum = 0;
    for (local Atom *atom = cache; atom != cache + count; ++atom)
        sum += atom->charge * rsqrt(1 + atom->x * atom->x + (atom->y - LID) * (atom->y - LID) + atom->z * atom->z);
    grid[GID] = sum;
}

static Particle bounced(Particle particle, int axis) {
    particle.velocity = -particle.velocity.yzwx;
    particle.cell[axis] += particle.flags[axis + 2];
    particle.kind ^= 1 << axis;
    return particle;
}

kernel void particles(global Particle *all) {
    Particle own = all[GID], moved = bounced(bounced(own, GID % 3), 1);
    all[GID] = own.kind & 8 ? moved : own;
}

kernel void nearest_centre(global const float *points, constant float *centres, global int *member, int features) {
    float best = FLT_MAX;
    int chosen = -1;
    for (int centre = 0; centre < 5; centre++) {
        float distance = 0;
        for (int f = 0; f < features; f++) {
            float difference = points[f * 256 + GID] - centres[centre * features + f];
            distance += difference * difference;
        }
        if (distance < best) best = distance, chosen = centre;
    }
    member[GID] = chosen;
}

static int greatest(int a, int b, int c) { return a <= b ? (b <= c ? c : b) : (a <= c ? c : a); }

kernel void alignment(global const char *similarity, global int *scores, local int *table, int n) {
    int t = LID;
    for (int k = t; k < (n + 1) * (n + 1); k += 64) table[k] = -(k % (n + 1));
    SYNC;
    for (int diagonal = 0; diagonal < 2 * n - 1; diagonal++) {
        int x = t + 1, y = diagonal - t + 1;
        if (t < n && y >= 1 && y <= n) {
            local int *cell = table + y * (n + 1) + x;
            *cell = greatest(cell[-n - 2] + similarity[get_group_id(0) * 512 + y * n + x], cell[-1] - 9, cell[-n - 1] - 9);
        }
        SYNC;
    }
    scores[GID] = table[t * 4];
}

static float uniform(ulong *seed) {
    *seed = *seed * 6364136223846793005ul + 1442695040888963407ul;
    return (*seed >> 40) * 0x1p-24f;
}

kernel void option_prices(global ulong *seeds, global float *prices, float rate) {
    ulong seed = seeds[GID];
    float u = uniform(&seed) + 1e-6f, normal = sqrt(-2 * log(u)) * cospi(2 * uniform(&seed));
    prices[GID] = exp(-rate) * fmax(0.0f, 3 * exp(0.2f * normal) - 2) + 0.5f * erfc(-normal * M_SQRT1_2_F);
    seeds[GID] = seed;
}
