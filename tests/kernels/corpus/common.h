/* The corpus's conventions. A kernel runs on 256 work-items in groups of 64, or, if its name ends in `_2d`, on 16 by 16
 * in groups of 8 by 8. Every buffer has 4096 random elements, floats lying between -2 and 2; local memory has 1024.
 * An integer argument is 16, and a float 0.75. No kernel races, so each has one right result. */
#pragma OPENCL FP_CONTRACT OFF
#define GID get_global_id(0)
#define LID get_local_id(0)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)
