//! Compiles the reference of the `math_accuracy` benchmark.

fn main() {
    println!("cargo::rerun-if-changed=src/long_double.c");
    cc::Build::new().file("src/long_double.c").compile("long_double");
}
