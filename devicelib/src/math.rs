//! The fallback math libraries. Each function is one instruction of `OpenCL.std`, which every driver inlines.

use falx_spirv::spirv::{Op, OpenclStd100Op as Std};
use falx_spirv::{Builder, Error, Import, Scalar, Value};

use crate::library::pointers;

/// A function of floats: the instruction that computes it, and its signature.
#[derive(Clone, Copy)]
pub(crate) struct Float(Std, Signature);

#[derive(Clone, Copy)]
enum Signature {
    /// Takes this many floats.
    Floats(usize),
    /// `int (T)`.
    ToInt,
    /// `T (T, int)`.
    WithInt,
    /// `T (T, long)`.
    WithLong,
    /// Takes this many floats, and a pointer to an `int` that it writes.
    WritesInt(usize),
    /// `T (T, T *)`.
    WritesFloat,
}

macro_rules! floats {
    ($($signature:expr => $($name:ident $(= $instruction:ident)?)*;)*) => {
        &[$($((stringify!($name), Float(floats!(@ $name $($instruction)?), $signature)),)*)*]
    };
    (@ $name:ident) => { Std::$name };
    (@ $name:ident $instruction:ident) => { Std::$instruction };
}

pub(crate) const FLOAT: &[(&str, Float)] = floats! {
    Signature::Floats(1) =>
        acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs floor
        lgamma log log10 log1p log2 logb round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc;
    Signature::Floats(2) => atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder;
    Signature::Floats(3) => fma;
    Signature::ToInt => ilogb;
    Signature::WithInt => ldexp scalbn = ldexp;
    Signature::WithLong => scalbln = ldexp;
    Signature::WritesInt(1) => frexp;
    Signature::WritesInt(2) => remquo;
    Signature::WritesFloat => modf;
};

impl Float {
    pub fn define(self, b: &mut Builder<'_>, import: &Import, bits: u32) -> Result<(), Error> {
        let Float(instruction, signature) = self;
        let [float, int] = [Scalar::Float(bits), Scalar::Int(32)].map(|scalar| b.scalar(scalar));
        let mut pointer_to = |pointee| pointers(import).map(|[class]| b.pointer(class, pointee));
        let (floats, last) = match signature {
            Signature::Floats(count) => (count, None),
            Signature::ToInt => (1, None),
            Signature::WithInt => (1, Some(int)),
            Signature::WithLong => (1, Some(b.scalar(Scalar::Int(64)))),
            Signature::WritesInt(count) => (count, Some(pointer_to(int)?)),
            Signature::WritesFloat => (1, Some(pointer_to(float)?)),
        };
        let result = if matches!(signature, Signature::ToInt) { int } else { float };
        let parameters: Vec<_> = std::iter::repeat_n(float, floats).chain(last).collect();
        b.export(&import.name, result, &parameters, |b, values| {
            let mut operands = values.to_vec();
            match signature {
                Signature::WithLong => operands[1] = narrow_exponent(b, values[1]),
                // Not every driver has these for generic pointers, so they write to a private variable first.
                Signature::WritesInt(_) => operands[floats] = b.variable(int),
                Signature::WritesFloat => operands[floats] = b.variable(float),
                _ => {}
            }
            let value = b.opencl(instruction, result, &operands);
            if matches!(signature, Signature::WritesInt(_) | Signature::WritesFloat) {
                let written = b.load(operands[floats]);
                b.store(values[floats], written);
            }
            Some(value)
        });
        Ok(())
    }
}

/// Clamps an exponent to a range that still takes every float to zero or infinity, and that no `ldexp` overflows on.
fn narrow_exponent(b: &mut Builder<'_>, exponent: Value) -> Value {
    let [low, high] = [-4096i64, 4096].map(|limit| b.int(64, limit as u64));
    let (clamped, int) = (b.opencl(Std::s_clamp, exponent.ty, &[exponent, low, high]), b.scalar(Scalar::Int(32)));
    b.op(Op::SConvert, int, &[clamped])
}

/// A function of integers with this many bits.
#[derive(Clone, Copy)]
pub(crate) enum Integer {
    Abs(u32),
    Div(u32),
}

pub(crate) const INTEGER: &[(&str, Integer)] = &[
    ("abs", Integer::Abs(32)),
    ("labs", Integer::Abs(64)),
    ("llabs", Integer::Abs(64)),
    ("div", Integer::Div(32)),
    ("ldiv", Integer::Div(64)),
    ("lldiv", Integer::Div(64)),
];

impl Integer {
    pub fn define(self, b: &mut Builder<'_>, import: &Import) -> Result<(), Error> {
        let (Integer::Abs(bits) | Integer::Div(bits)) = self;
        let int = b.scalar(Scalar::Int(bits));
        if matches!(self, Integer::Abs(_)) {
            b.export(&import.name, int, &[int], |b, values| Some(b.opencl(Std::s_abs, int, values)));
            return Ok(());
        }
        // clang returns the struct of quotient and remainder through a pointer that comes first.
        let (void, pair, [class]) = (b.void(), b.structure(&[int, int]), pointers(import)?);
        let result = b.pointer(class, pair);
        b.export(&import.name, void, &[result, int, int], |b, values| {
            let fields = b.cast(values[0], int);
            for (index, op) in (0..).zip([Op::SDiv, Op::SRem]) {
                let (value, index) = (b.binary(op, values[1], values[2]), b.int(64, index));
                let field = b.offset(fields, index);
                b.store(field, value);
            }
            None
        });
        Ok(())
    }
}
