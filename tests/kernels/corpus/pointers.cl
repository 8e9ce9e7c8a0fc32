#include "common.h"

constant char NUMBERS[] = "zero one";
constant struct { int weight; constant char *text; } WORDS[] = {{1, NUMBERS}, {-2, "three"}, {3, NUMBERS + 5}};

kernel void words(global long *out) {
    long hash = WORDS[GID % 3].weight;
    for (constant char *letter = WORDS[GID % 3].text; *letter; letter++) hash = hash * 7 + *letter;
    out[GID] = hash;
}

typedef struct Link { struct Link *next; int value; } Link;

kernel void lists(global int *data) {
    Link links[4];
    for (int k = 0; k < 4; k++) links[k] = (Link){k == GID % 4 ? 0 : &links[(k + 1) % 4], data[GID + 256 * k] >> 4};
    int sum = 0;
    for (Link *link = links; link; link = link->next) sum += link->value;
    global int *cursor = GID & 1 ? data + GID : data + 256 + GID;
    *cursor = sum + (int)(cursor - data);
}
