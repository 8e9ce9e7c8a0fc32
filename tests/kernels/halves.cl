#include <falx.h>

int checked_half(int value) {
    assert(value != 7);
    return value / 2;
}

double never_used(double x) { return __devicelib_sin(x); }
