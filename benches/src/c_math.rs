//! The functions of the C library that std lacks.
#![allow(missing_docs)]

unsafe extern "C" {
    pub safe fn erff(x: f32) -> f32;
    pub safe fn erfcf(x: f32) -> f32;
    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
}
