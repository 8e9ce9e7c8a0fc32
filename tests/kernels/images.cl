constant sampler_t EDGE = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

static float4 left_of(read_only image2d_t image, int2 at) { return read_imagef(image, EDGE, at - (int2)(1, 0)); }

kernel void shift(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, left_of(from, at) + get_image_width(from) + 100 * get_image_height(to));
}

/* The optimiser makes one read and one write of these, and chooses their images. */
kernel void either(read_only image2d_t a, read_only image2d_t b, write_only image2d_t c, write_only image2d_t d, int which) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    float4 texel;
    if (which & 1) texel = left_of(a, at); else texel = left_of(b, at);
    if (which & 2) write_imagef(c, at, texel); else write_imagef(d, at, texel);
}
