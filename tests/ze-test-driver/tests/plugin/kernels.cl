kernel void step(global uint *data, uint add) {
    size_t i = get_global_id(0);
    data[i] = 3 * data[i] + add;
}

kernel void reverse(global uint *data, local uint *tile) {
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}

__attribute__((reqd_work_group_size(64, 1, 1)))
kernel void sub_groups(global uint *out) {
    out[0] = get_max_sub_group_size();
    out[1] = get_num_sub_groups();
    out[2] = get_local_size(0);
}

kernel void poke(global uchar *data, ulong at, global uchar *absent) {
    data[at] = absent ? 0 : 42;
}
