/* The C library's long double functions, which Rust cannot call. */
#include <float.h>
#include <math.h>

int reference_digits(void) { return LDBL_MANT_DIG; }

static long double sin_pi(long double x) {
    long double turn = remainderl(x, 2), folded = fminl(fabsl(turn), 1 - fabsl(turn));
    return copysignl(sinl(acosl(-1) * folded), folded == 0 ? x : turn);
}

/* For each function, in the order of math_accuracy.rs: its value, and the relative error of rounding that to double. */
void reference(double x, double y, double (*out)[2]) {
    long double all[] = {
        expl(x), exp2l(x), expm1l(x), logl(x), log2l(x), log1pl(x), powl(x, y), sinl(x), cosl(x), tanl(x),
        atan2l(x, y), tanhl(x), erfl(x), erfcl(x),
        acosl(x), acoshl(x), asinl(x), asinhl(x), atanl(x), atanhl(x), cbrtl(x), coshl(x), sinhl(x), log10l(x),
        hypotl(x, y), sqrtl(x), 1 / sqrtl(x), powl(10, x), sin_pi(x), sin_pi(0.5L - fabsl(remainderl(x, 2))),
        tgammal(x), lgammal(x),
    };
    for (unsigned k = 0; k < sizeof all / sizeof *all; k++) {
        out[k][0] = all[k];
        out[k][1] = out[k][0] == 0 ? 0 : (all[k] - out[k][0]) / out[k][0];
    }
}
