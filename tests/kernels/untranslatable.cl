/* Valid OpenCL C 2.0 that 1.2 cannot express. */
global int counter;

kernel void writes_a_global(global int *out) { out[0] = counter++; }

kernel void may_write_a_global(global int *out) {
    global int *either = out[0] ? out : &counter;
    *either = 5;
}

kernel void translatable(global int *out) { out[0] = 42; }
