kernel void sample(read_only image2d_t image, sampler_t sampler, global float *out, float2 at) {
    out[0] = read_imagef(image, sampler, at).x;
}

kernel void voxel(read_only image3d_t volume, global uint *out) {
    vstore4(read_imageui(volume, (int4)(1, 2, 3, 0)), 0, out);
    out[4] = get_image_depth(volume);
    out[5] = get_image_channel_data_type(volume) == CLK_UNSIGNED_INT8 && get_image_channel_order(volume) == CLK_RGBA;
}
