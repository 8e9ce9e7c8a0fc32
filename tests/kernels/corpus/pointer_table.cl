#include "common.h"

constant char NUMBERS[] = "zero one";
constant struct { int weight; constant char *text; } WORDS[] = {{1, NUMBERS}, {-2, "three"}, {3, NUMBERS + 5}};

kernel void words(global long *out) {
    long hash = WORDS[GID % 3].weight;
    for (constant char *letter = WORDS[GID % 3].text; *letter; letter++) hash = hash * 7 + *letter;
    out[GID] = hash;
}
