#include <falx.h>

/* The share of a standard normal distribution that lies below x. */
static float normal_below(float x) { return 0.5f * __devicelib_erfcf(-x * M_SQRT1_2_F); }

/* The Black-Scholes price of a European call, for each price of the share. */
kernel void call_price(global const float *spot, global float *price, float strike, float years, float rate,
                       float volatility) {
    size_t i = get_global_id(0);
    assert(spot[i] > 0);
    float spread = volatility * sqrt(years);
    float d = (__devicelib_logf(spot[i] / strike) + rate * years) / spread + 0.5f * spread;
    price[i] = spot[i] * normal_below(d) - strike * __devicelib_expf(-rate * years) * normal_below(d - spread);
}
