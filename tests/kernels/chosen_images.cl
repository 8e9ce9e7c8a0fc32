#include "images.cl"

/* The optimiser makes one read and one write of these, and chooses their images. */
kernel void either(read_only image2d_t a, read_only image2d_t b, write_only image2d_t c, write_only image2d_t d, int which) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 texel;
    if (which & 1) texel = left_of(a, at); else texel = left_of(b, at);
    if (which & 2) write_imagef(c, at, texel); else write_imagef(d, at, texel);
}
