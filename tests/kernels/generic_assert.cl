/* The assert as SYCL compilers import it, with generic pointers and no function name. */
void __devicelib_assert_fail(const char *, const char *, int, const char *, ulong, ulong, ulong, ulong, ulong, ulong);

static global const char EXPRESSION[] = "in[i] != 7", FILE_NAME[] = "generic.cpp";

kernel void generic_strings(global const int *in, global int *out) {
    size_t i = get_global_id(0);
    if (in[i] == 7) __devicelib_assert_fail(EXPRESSION, FILE_NAME, 12, 0, i, 0, 0, get_local_id(0), 0, 0);
    out[i] = in[i];
}
