//! Uses the freedom of `fast_math`.
//!
//! ```text
//! a * b + c      →   mad(a, b, c)
//! a / sqrt(x)    →   a * rsqrt(x)
//! exp(x)         →   native_exp(x), on a GPU
//! erfc(x)        →   a polynomial times native_exp(-x²), on a GPU, whose own version branches
//! ```
//!
//! NaNs and infinities stay values, never undefined ones, so an index that comes from a float is still checked.

use crate::ir::rewrite::{Item, rewrite};
use crate::ir::{Binary, Builder, Function, Op, Unary, Value};
use crate::target::Target;
use crate::types::Scalar;

const NATIVE: [&str; 5] = ["native_sqrt", "native_exp", "native_exp2", "native_log", "native_log2"];

/// `erfc(x) exp(x²) / t` in powers of `t = 2 / (2 + x)`, through nine Chebyshev nodes for `x` up to 10.1. It is within 7e-8.
const ERFC: [f64; 9] = [
    0.282082409,
    0.282450199,
    0.242532179,
    0.205026954,
    -0.0322781987,
    0.28636688,
    -0.494476676,
    0.28807655,
    -0.0597803257,
];

pub(super) fn relax(f: Function, target: &Target) -> Function {
    if !f.fast_math {
        return f;
    }
    rewrite(&f, |b: &mut Builder, item: Item| relaxed(b, &item, target).unwrap_or_else(|| item.keep(b)))
}

fn relaxed(b: &mut Builder, item: &Item, target: &Target) -> Option<Value> {
    let factors =
        |b: &Builder, x: Value| (b.f[x].op == Op::Binary(Binary::Mul)).then(|| [0, 1].map(|k| b.f[x].args[k]));
    let multiply_add = if target.has_fast_fma { "fma" } else { "mad" };
    match (item.op, &item.args[..]) {
        _ if !item.ty.is_float() => None,
        (Op::Binary(op @ (Binary::Add | Binary::Sub)), &[x, y]) => {
            let signed = |b: &mut Builder, x| if op == Binary::Sub { b.unary(Unary::Neg, x) } else { x };
            let args = match (factors(b, x), factors(b, y)) {
                (_, Some([p, q])) => [signed(b, p), q, x],
                (Some([p, q]), None) => [p, q, signed(b, y)],
                (None, None) => return None,
            };
            Some(b.math(multiply_add, &args))
        }
        (Op::Binary(Binary::Div), &[x, y]) if matches!(b.f[y].op, Op::Math("sqrt" | "native_sqrt")) => {
            let square = b.f[y].args[0];
            let inverse = b.math(if item.ty == Scalar::F32 { "native_rsqrt" } else { "rsqrt" }, &[square]);
            Some(if b.f.constant(x) == Some(item.ty.float_bits(1.0)) { inverse } else { b.mul(x, inverse) })
        }
        _ if item.ty != Scalar::F32 || !target.has_native_math => None,
        (Op::Math("erfc"), &[x]) => Some(erfc(b, x)),
        (Op::Math(name), args) => {
            NATIVE.iter().find(|native| native.strip_prefix("native_") == Some(name)).map(|native| b.math(native, args))
        }
        // A divisor that is the same for all items is often a size, whose quotients should stay exact.
        (Op::Binary(Binary::Div), args @ &[_, y]) if !is_uniform(b, y) => Some(b.math("native_divide", args)),
        _ => None,
    }
}

fn erfc(b: &mut Builder, x: Value) -> Value {
    let ([zero, two], size) = ([0, 2].map(|number| b.like(x, number)), b.math("fabs", &[x]));
    let divisor = b.add(two, size);
    let t = b.math("native_divide", &[two, divisor]);
    let powers = ERFC.map(|factor| b.float(Scalar::F32, factor));
    let sum = powers.into_iter().rev().reduce(|sum, factor| b.math("fma", &[sum, t, factor])).unwrap_or(zero);
    let negated = b.unary(Unary::Neg, x);
    let (exponent, scale) = (b.mul(negated, x), b.mul(sum, t));
    let decay = b.math("native_exp", &[exponent]);
    let (tail, is_negative) = (b.mul(scale, decay), b.lt(x, zero));
    let mirrored = b.sub(two, tail);
    b.select(is_negative, mirrored, tail)
}

fn is_uniform(b: &Builder, x: Value) -> bool {
    let source = if b.f[x].op == Op::Convert { b.f[x].args[0] } else { x };
    matches!(b.f[source].op, Op::Const(_) | Op::Param(_))
}
