#pragma OPENCL EXTENSION cl_khr_subgroups : enable

kernel void sub_groups(global uint *out) {
    uint own = get_local_id(0), lane = get_sub_group_local_id();
    global uint *row = out + 8 * get_global_id(0);
    vstore4((uint4)(get_sub_group_id(), lane, get_sub_group_size(), get_num_sub_groups()), 0, row);
    row[4] = sub_group_reduce_add(own);
    row[5] = sub_group_scan_exclusive_add(2.0f);
    row[6] = sub_group_broadcast((ulong)own << 32, 0) >> 32;
    row[7] = !!sub_group_any(lane == 1) + 2 * !!sub_group_all(lane == 0);
}

kernel void shape(global uint *out) {
    if (get_local_id(0) + get_local_id(1) + get_local_id(2) == 0)
        vstore2((uint2)(get_max_sub_group_size(), get_num_sub_groups()), 0, out);
}
