/* Valid OpenCL C 2.0 that 1.2 cannot express. */
global int counter;

kernel void writes_a_global(global int *out) { out[0] = counter++; }

kernel void chooses_a_space(global int *out, local int *shared) {
    int *either = out[0] ? (int *)out : (int *)shared;
    either[1] = 5;
}

kernel void translatable(global int *out) { out[0] = 42; }
