//! Conversions: `From`, `TryFrom`, bits, bytes and `f16`.

use super::Call;
use crate::facts::{Callee, TypeKey};
use crate::ir::{self, Binary, Compare};
use crate::lower::place::{Form, Place};
use crate::lower::value::{Kind, Value};
use crate::lower::{Flow, Lowerer};
use crate::types::{Scalar, Type};

/// The difference of the exponent biases of `f32` and `f16`, in place.
const REBIAS: i128 = (127 - 15) << 23;

impl Lowerer<'_> {
    /// `From` or `TryFrom` into the callee's result type.
    pub(super) fn conversion(&mut self, is_fallible: bool, value: Value, callee: &Callee) -> Flow {
        if let Some(describe) = callee.marked {
            return self.call_function(describe, vec![value]);
        }
        let (to, from) = (self.result_type(callee)?, self.key(&value)?);
        let source = self.target(value.clone())?;
        let converted = match (&to, self.form(&source)?) {
            (&Type::Scalar(to), Form::Scalar(from)) => {
                let x = self.load_scalar(&source)?;
                let x = if from == Scalar::F16 && to != from { self.widen_half(x) } else { x };
                let converted = self.b.convert(x, to);
                if is_fallible && from.is_integer() && to.is_integer() {
                    let (min, max) = (self.b.like(x, to.min().max(from.min())), to.max().min(from.max()));
                    let (above, below) =
                        (self.b.compare(Compare::Le, min, x), self.b.compare_with(Compare::Le, x, max));
                    let fits = self.b.and(above, below);
                    return Ok(self.variant_if(fits, Value::ok(converted), Value::err(Value::UNIT)));
                }
                converted.into()
            }
            (&Type::Array(_, len), Form::Slice | Form::Array(_)) if is_fallible => {
                let actual = self.len(&source)?;
                let fits = self.b.compare_with(Compare::Eq, actual, len as i128);
                return self.branch(
                    fits,
                    |cx| cx.load_array(&source, len).map(Value::ok),
                    |_| Ok(Value::err(Value::UNIT)),
                );
            }
            (Type::Array(..), Form::Array(_)) => self.load(&source)?,
            (&Type::Array(_, len), Form::Node(Kind::Tuple)) => {
                let elements = (0..len).map(|k| self.load_field(&source, 0, k)).collect::<Flow<_>>()?;
                self.array(elements)?
            }
            (Type::Record(record), Form::Node(Kind::Tuple)) if record.nominal.is_none() => self.load(&source)?,
            (Type::Record(record), Form::Array(len)) if record.nominal.is_none() => {
                let indices: Vec<_> = (0..len).map(|k| self.b.usize(k)).collect();
                let fields = indices.into_iter().map(|k| self.element(&source, k).and_then(|each| self.load(&each)));
                Value::tuple(fields.collect::<Flow<Vec<_>>>()?)
            }
            _ => {
                let (method, on) = (if is_fallible { "try_from" } else { "from" }, key_of(&to));
                return match self.registered(method, on, Some(from))? {
                    Some(describe) => self.call_function(describe, vec![value]),
                    None if on == from && on != TypeKey::Other && !is_fallible => Ok(value),
                    None => Err(self.unmarked_impl(method)),
                };
            }
        };
        Ok(if is_fallible { Value::ok(converted) } else { converted })
    }

    /// The functions that make a number or an array, and have no receiver.
    pub(super) fn constructor(&mut self, name: &str, args: &[Value], callee: &Callee) -> Flow<Option<Value>> {
        let ([arg], true) = (args, name.starts_with("from_")) else { return Ok(None) };
        let scalar = match (name, self.result_type(callee)?) {
            ("from_fn", Type::Array(_, len)) => {
                let make = self.spill(arg.clone())?;
                return self.generate(len, |cx, k| cx.apply(&make, vec![k.into()])).map(Some);
            }
            ("from_bits", Type::Scalar(ty)) => self.scalar(arg).map(|bits| self.b.bitcast(bits, ty))?,
            ("from_f32", Type::Scalar(Scalar::F16)) => self.scalar(arg).map(|x| self.narrow_to_half(x))?,
            ("from_le_bytes" | "from_ne_bytes" | "from_be_bytes", Type::Scalar(ty)) => {
                let mut bytes = Vec::new();
                let array = Type::Array(Type::Scalar(Scalar::U8).into(), ty.size());
                self.flatten(&array, Place::Temp(arg.clone()), &mut bytes)?;
                if name == "from_be_bytes" {
                    bytes.reverse();
                }
                let none = self.b.constant(ty.unsigned(), 0);
                let bits = (0..).zip(bytes).fold(none, |bits, (k, byte)| {
                    let byte = self.b.convert(byte, ty.unsigned());
                    let byte = self.b.binary_with(Binary::Shl, byte, 8 * k);
                    self.b.or(bits, byte)
                });
                self.b.bitcast(bits, ty)
            }
            _ => return Ok(None),
        };
        Ok(Some(scalar.into()))
    }

    pub(super) fn bytes_method(&mut self, x: ir::Value, name: &str) -> Flow<Option<Value>> {
        if !matches!(name, "to_le_bytes" | "to_ne_bytes" | "to_be_bytes") {
            return Ok(None);
        }
        let ty = self.b.ty(x);
        let (bits, size) = (self.b.bitcast(x, ty.unsigned()), ty.size() as i128);
        let bytes = (0..size).map(|k| {
            let shifted =
                self.b.binary_with(Binary::Shr, bits, 8 * if name == "to_be_bytes" { size - 1 - k } else { k });
            self.b.convert(shifted, Scalar::U8).into()
        });
        let bytes = bytes.collect();
        self.array(bytes).map(Some)
    }

    pub(super) fn half_method(&mut self, x: ir::Value, call: &Call<'_>) -> Flow<Option<Value>> {
        Ok(match call.name {
            "to_bits" => Some(self.b.bitcast(x, Scalar::U16)),
            "to_f32" => Some(self.widen_half(x)),
            "to_f64" => Some(self.widen_half(x)).map(|x| self.b.convert(x, Scalar::F64)),
            name => self.classify(name, x),
        }
        .map(Value::Scalar))
    }

    /// `f16` to `f32` by integer steps and exact float ones, so that no device needs an extension.
    fn widen_half(&mut self, x: ir::Value) -> ir::Value {
        let b = &mut self.b;
        let bits = b.bitcast(x, Scalar::U16);
        let bits = b.convert(bits, Scalar::U32);
        let magnitude = b.binary_with(Binary::And, bits, 0x7fff);
        let shifted = b.binary_with(Binary::Shl, magnitude, 13);
        let normal = b.binary_with(Binary::Add, shifted, REBIAS);
        let special = b.binary_with(Binary::Or, shifted, 0x7f80_0000);
        let (count, step) = (b.convert(magnitude, Scalar::F32), b.float(Scalar::F32, 0.5f64.powi(24)));
        let subnormal = b.mul(count, step);
        let subnormal = b.bitcast(subnormal, Scalar::U32);
        let is_finite = b.compare_with(Compare::Lt, magnitude, 0x7c00);
        let is_subnormal = b.compare_with(Compare::Lt, magnitude, 0x0400);
        let large = b.select(is_finite, normal, special);
        let unsigned = b.select(is_subnormal, subnormal, large);
        let sign = b.binary_with(Binary::And, bits, 0x8000);
        let sign = b.binary_with(Binary::Shl, sign, 16);
        let result = b.or(unsigned, sign);
        b.bitcast(result, Scalar::F32)
    }

    /// `f32` to `f16`, rounding to the nearest and ties to even.
    fn narrow_to_half(&mut self, x: ir::Value) -> ir::Value {
        let b = &mut self.b;
        let bits = b.bitcast(x, Scalar::U32);
        let magnitude = b.binary_with(Binary::And, bits, 0x7fff_ffff);
        let kept = b.binary_with(Binary::Shr, magnitude, 13);
        let is_odd = b.binary_with(Binary::And, kept, 1);
        let rounded = b.binary_with(Binary::Add, magnitude, 0xfff - REBIAS);
        let rounded = b.add(rounded, is_odd);
        let normal = b.binary_with(Binary::Shr, rounded, 13);
        let normal = b.binary_with(Binary::Min, normal, 0x7c00);
        // Adding one half leaves the subnormal `f16`, rounded, in the low bits of the sum.
        let (small, half) = (b.bitcast(magnitude, Scalar::F32), b.float(Scalar::F32, 0.5));
        let sum = b.add(small, half);
        let sum = b.bitcast(sum, Scalar::U32);
        let subnormal = b.binary_with(Binary::Sub, sum, 0.5f32.to_bits().into());
        let payload = b.binary_with(Binary::And, kept, 0x03ff);
        let nan = b.binary_with(Binary::Or, payload, 0x7e00);
        let is_number = b.compare_with(Compare::Le, magnitude, 0x7f80_0000);
        let is_subnormal = b.compare_with(Compare::Lt, magnitude, REBIAS + (1 << 23));
        let large = b.select(is_number, normal, nan);
        let unsigned = b.select(is_subnormal, subnormal, large);
        let sign = b.binary_with(Binary::Shr, bits, 16);
        let sign = b.binary_with(Binary::And, sign, 0x8000);
        let result = b.or(unsigned, sign);
        let result = b.convert(result, Scalar::U16);
        b.bitcast(result, Scalar::F16)
    }
}

pub(super) fn key_of(ty: &Type) -> TypeKey {
    match ty {
        Type::Scalar(ty) => TypeKey::Scalar(*ty),
        Type::Record(record) => record.nominal.and_then(|nominal| nominal.id).map_or(TypeKey::Other, TypeKey::Nominal),
        Type::Array(..) => TypeKey::Other,
    }
}
