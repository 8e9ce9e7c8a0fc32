//! The methods of `f32` and `f64`.

use std::f64::consts::PI;

use super::Call;
use crate::ir::{self, Binary, Compare, Unary};
use crate::lower::value::Value;
use crate::lower::{Flow, Lowerer};
use crate::types::Scalar;

/// The C name of the method that is one function of the math library.
fn c_name(name: &'static str, arguments: usize) -> Option<&'static str> {
    Some(match (name, arguments) {
        ("floor" | "ceil" | "round" | "trunc" | "sqrt" | "cbrt" | "exp" | "exp2" | "log2" | "log10", 0)
        | ("sin" | "cos" | "tan" | "asin" | "acos" | "atan" | "sinh" | "cosh" | "tanh", 0)
        | ("asinh" | "acosh" | "atanh", 0)
        | ("copysign" | "hypot" | "atan2", 1) => name,
        ("abs", 0) => "fabs",
        ("round_ties_even", 0) => "rint",
        ("exp_m1", 0) => "expm1",
        ("ln", 0) => "log",
        ("ln_1p", 0) => "log1p",
        ("powf", 1) => "pow",
        ("min", 1) => "fmin",
        ("max", 1) => "fmax",
        ("mul_add", 2) => "fma",
        _ => return None,
    })
}

impl Lowerer<'_> {
    pub(super) fn float_method(&mut self, x: ir::Value, call: &Call<'_>) -> Flow<Option<Value>> {
        let Some(args) = self.scalar_args(call)? else { return Ok(None) };
        if let Some(name) = c_name(call.name, args.len()) {
            return Ok(Some(self.b.math(name, &[&[x], &args[..]].concat()).into()));
        }
        let (ty, zero, one) = (self.b.ty(x), self.b.like(x, 0), self.b.like(x, 1));
        let scalar = match (call.name, &args[..]) {
            ("sin_cos", []) => {
                return Ok(Some(Value::tuple(["sin", "cos"].map(|name| self.b.math(name, &[x]).into()))));
            }
            ("total_cmp", &[y]) => {
                let [x, y] = [x, y].map(|each| self.total_order_key(each));
                return self.ordering(x, y).map(Some);
            }
            ("recip", []) => self.b.binary(Binary::Div, one, x),
            ("clamp", &[low, high]) => self.clamp(x, low, high)?,
            ("fract", []) => {
                let whole = self.b.math("trunc", &[x]);
                self.b.sub(x, whole)
            }
            ("signum", []) => {
                let (is_nan, sign) = (self.b.compare(Compare::Ne, x, x), self.b.math("copysign", &[one, x]));
                self.b.select(is_nan, x, sign)
            }
            ("log", &[base]) => {
                let [x, base] = [x, base].map(|each| self.b.math("log", &[each]));
                self.b.binary(Binary::Div, x, base)
            }
            ("powi", &[exponent]) => {
                let magnitude = match self.b.f.constant(exponent) {
                    Some(bits) => self.b.number(Scalar::U32, Scalar::I32.integer(bits).abs()),
                    None => self.wrapping_abs(exponent),
                };
                let magnitude = self.b.convert(magnitude, Scalar::U32);
                let power = self.power(x, magnitude, |cx, a, b| cx.b.mul(a, b))?;
                let is_negative = self.b.compare_with(Compare::Lt, exponent, 0);
                let inverse = self.b.binary(Binary::Div, one, power);
                self.b.select(is_negative, inverse, power)
            }
            ("to_degrees" | "to_radians", []) => {
                let factor = match (call.name, ty) {
                    ("to_degrees", _) => 180.0 / PI,
                    (_, Scalar::F32) => (PI as f32 / 180.0).into(),
                    _ => PI / 180.0,
                };
                let factor = self.b.float(ty, factor);
                self.b.mul(x, factor)
            }
            ("rem_euclid" | "div_euclid", &[y]) => {
                let remainder = self.b.math("fmod", &[x, y]);
                let (plain, step) = if call.name == "rem_euclid" {
                    (remainder, self.b.math("fabs", &[y]))
                } else {
                    let (quotient, is_positive) = (self.b.binary(Binary::Div, x, y), self.b.lt(zero, y));
                    let down = self.b.unary(Unary::Neg, one);
                    (self.b.math("trunc", &[quotient]), self.b.select(is_positive, down, one))
                };
                let (is_negative, adjusted) = (self.b.lt(remainder, zero), self.b.add(plain, step));
                self.b.select(is_negative, adjusted, plain)
            }
            ("next_up" | "next_down", []) => {
                let limit = self.b.float(ty, if call.name == "next_up" { f64::INFINITY } else { f64::NEG_INFINITY });
                self.b.math("nextafter", &[x, limit])
            }
            ("midpoint", &[y]) => {
                let half = self.b.float(ty, 0.5);
                let (sum, half_y) = (self.b.add(x, y), self.b.mul(y, half));
                let (near, far) = (self.b.mul(sum, half), self.b.mul_add(x, half, half_y));
                let Some(is_finite) = self.classify("is_finite", sum) else { return Ok(None) };
                self.b.select(is_finite, near, far)
            }
            ("to_bits", []) => self.b.bitcast(x, ty.unsigned()),
            (name, []) => match self.classify(name, x) {
                Some(holds) => holds,
                None => return self.bytes_method(x, name),
            },
            _ => return Ok(None),
        };
        Ok(Some(scalar.into()))
    }

    /// A signed integer that is ordered as `total_cmp` orders the float.
    fn total_order_key(&mut self, x: ir::Value) -> ir::Value {
        let ty = self.b.ty(x).signed();
        let bits = self.b.bitcast(x, ty);
        let sign = self.b.binary_with(Binary::Shr, bits, (ty.bits() - 1).into());
        let flip = self.b.binary_with(Binary::And, sign, ty.max());
        self.b.binary(Binary::Xor, bits, flip)
    }

    /// Tests on the bits, which neither fast math nor a device that flushes subnormal numbers can change.
    pub(super) fn classify(&mut self, name: &str, x: ir::Value) -> Option<ir::Value> {
        let ty = self.b.ty(x);
        let fraction = match ty {
            Scalar::F16 => 10,
            Scalar::F32 => 23,
            _ => 52,
        };
        let (least_normal, bits) = (1i128 << fraction, self.b.bitcast(x, ty.signed()));
        let infinity = ty.signed().max() + 1 - least_normal;
        let magnitude = self.b.binary_with(Binary::And, bits, ty.signed().max());
        let (value, low, high) = match name {
            "is_nan" => (magnitude, infinity + 1, ty.signed().max()),
            "is_infinite" => (magnitude, infinity, infinity),
            "is_finite" => (magnitude, 0, infinity - 1),
            "is_normal" => (magnitude, least_normal, infinity - 1),
            "is_subnormal" => (magnitude, 1, least_normal - 1),
            "is_sign_positive" => (bits, 0, ty.signed().max()),
            "is_sign_negative" => (bits, ty.signed().min(), -1),
            _ => return None,
        };
        let low = self.b.like(value, low);
        let (above, below) = (self.b.compare(Compare::Le, low, value), self.b.compare_with(Compare::Le, value, high));
        Some(self.b.and(above, below))
    }
}
