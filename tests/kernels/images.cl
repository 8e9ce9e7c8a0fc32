constant sampler_t EDGE = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

static float4 left_of(read_only image2d_t image, int2 at) { return read_imagef(image, EDGE, at - (int2)(1, 0)); }

kernel void shift(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, left_of(from, at) + get_image_width(from) + 100 * get_image_height(to));
}
