//! Literals, operators, casts and methods of numbers. Floats use only what IEEE 754 defines exactly, and nothing that
//! tells one NaN from another.

use crate::scope::Generator;
use crate::ty::{I32, Int, Ty, U8, U32};

impl Generator {
    pub fn integer(&mut self, int: Int) -> i128 {
        let number = match self.rng.u32(..8) {
            0 => self.pick(&[int.min(), int.max(), int.max() - 1, int.max() / 2 + 1]),
            1 => self.rng.i128(int.min()..=int.max()),
            2 => 1 << self.rng.u32(..int.bits - 1),
            _ => self.rng.i128(-3..12),
        };
        if number < int.min() { -number } else { number }
    }

    /// A literal with this suffix, which may be empty.
    pub fn literal(&mut self, ty: &Ty, suffix: &str) -> String {
        let text = match *ty {
            Ty::Int(int) => match self.integer(int) {
                number @ 256.. if self.rng.bool() => format!("{number:#x}{suffix}"),
                number => format!("{number}{suffix}"),
            },
            _ => {
                self.word("0.0 -0.0 1.0 -1.0 0.1 0.5 2.5 -3.75 1e10 16777217.0 255.5 4294967296.0 1e-3").to_owned()
                    + suffix
            }
        };
        if text.starts_with('-') { format!("({text})") } else { text }
    }

    pub fn cast(&mut self, to: &Ty, depth: u32) -> String {
        let from = match (self.rng.u32(..10), to) {
            (0, &Ty::Int(int)) if int.bits > 8 && self.rng.bool() => format!("(!{})", self.rng.u8(..)),
            (0, Ty::Int(_)) => self.literal(to, ""),
            (0, _) => self.literal(&Ty::Int(I32), ""),
            (1, Ty::Int(_)) => self.expr(&Ty::Bool, depth),
            // Nothing gives these a type, so they are `i32`.
            (2, _) => format!("({} {} {})", self.rng.u16(..), self.word("+ - * ^"), self.rng.u16(..)),
            _ => {
                let from = self.number_ty();
                self.expr(&from, depth)
            }
        };
        format!("({from} as {to})")
    }

    /// `left op right`, of which one may take its type from the other.
    pub fn binary(&mut self, ty: &Ty, op: &str, depth: u32) -> String {
        if ty.is_number() && self.one_in(5) {
            return format!("({} {op} {})", self.literal(ty, ""), self.expr(ty, depth));
        }
        format!("({} {op} {})", self.expr(ty, depth), self.inferred(ty, depth))
    }

    pub fn amount(&mut self, int: Int) -> String {
        let ty = Ty::Int(self.int());
        match self.rng.u32(..6) {
            0 => self.leaf(&ty),
            1 | 2 => format!("({} & {})", self.leaf(&ty), int.bits - 1),
            // The sign alone is a case of its own to compilers.
            form => self.rng.u32(if form == 3 { int.bits - 1 } else { 0 }..int.bits).to_string(),
        }
    }

    /// `receiver.method(…)`, with `arity` arguments of the receiver's type.
    fn method(&mut self, ty: &Ty, name: &str, arity: usize, depth: u32) -> String {
        let receiver = self.expr(ty, depth);
        let args: Vec<_> = (0..arity).map(|_| self.inferred(ty, depth)).collect();
        format!("{receiver}.{name}({})", args.join(", "))
    }

    pub fn with_policy(&mut self, int: Int, policy: &str, depth: u32) -> String {
        let (ty, is_saturating) = (&Ty::Int(int), policy == "saturating");
        match self.word("add sub mul div pow add sub mul rem neg shl shr div_euclid rem_euclid") {
            name @ ("add" | "sub" | "mul" | "div") => self.method(ty, &format!("{policy}_{name}"), 1, depth),
            name if is_saturating || name == "pow" => {
                format!("{}.{policy}_pow({} % 70)", self.expr(ty, depth), self.inferred(&Ty::Int(U32), 0))
            }
            "neg" => self.method(ty, &format!("{policy}_neg"), 0, depth),
            name @ ("shl" | "shr") => {
                format!("{}.{policy}_{name}({})", self.expr(ty, depth), self.inferred(&Ty::Int(U32), 0))
            }
            name => self.method(ty, &format!("{policy}_{name}"), 1, depth),
        }
    }

    pub fn int_expr(&mut self, int: Int, depth: u32) -> String {
        let ty = &Ty::Int(int);
        match self.rng.u32(..16) {
            0..4 => {
                let op = self.word("+ - * / % & | ^ + ^");
                self.binary(ty, op, depth)
            }
            4 => format!("({} {} {})", self.expr(ty, depth), self.word("<< >>"), self.amount(int)),
            5 => format!("({}{})", if int.is_signed() { self.word("- !") } else { "!" }, self.expr(ty, depth)),
            6 | 7 => self.cast(ty, depth),
            8..11 => {
                let policy = self.word("wrapping wrapping saturating");
                self.with_policy(int, policy, depth)
            }
            11 => {
                let unsigned = "min max div_ceil next_multiple_of midpoint abs_diff";
                let name = self.word(if int.is_signed() { "min max rem_euclid div_euclid midpoint" } else { unsigned });
                self.method(ty, name, 1, depth)
            }
            12 => {
                let signed = "abs signum swap_bytes reverse_bits isqrt wrapping_abs saturating_abs saturating_neg";
                let name =
                    self.word(if int.is_signed() { signed } else { "isqrt next_power_of_two reverse_bits to_be" });
                self.method(ty, name, 0, depth)
            }
            13 => {
                let counts =
                    "count_ones count_zeros leading_zeros trailing_zeros leading_ones trailing_ones ilog2 ilog10";
                let (name, of) = (self.word(counts), Ty::Int(self.int()));
                format!("({} as {ty})", self.method(&of, name, 0, depth))
            }
            14 => {
                let (value, name) = (self.expr(ty, depth), self.word("rotate_left rotate_right pow"));
                format!("{value}.{name}({} as u32 % {})", self.leaf(&Ty::Int(U8)), if name == "pow" { 4 } else { 99 })
            }
            _ => format!("{}.clamp({}, {})", self.expr(ty, depth), self.rng.u8(..9), self.inferred(ty, 0)),
        }
    }

    pub fn float_expr(&mut self, ty: &Ty, depth: u32) -> String {
        match self.rng.u32(..12) {
            0..5 => {
                let op = self.word("+ - * / + * %");
                self.binary(ty, op, depth)
            }
            5 => format!("(-{})", self.expr(ty, depth)),
            6 | 7 => self.cast(ty, depth),
            8 | 9 => {
                let name = self.word("abs floor ceil round round_ties_even trunc fract sqrt recip signum to_radians");
                self.method(ty, name, 0, depth)
            }
            // Rust leaves open which zero `min` gives, and the sum makes both the same.
            10 => {
                let name = self.word("min max rem_euclid div_euclid");
                format!("({} + 0.0)", self.method(ty, name, 1, depth))
            }
            _ if self.rng.bool() => self.method(ty, "mul_add", 2, depth),
            _ => format!("{}.clamp(-2.0, {})", self.expr(ty, depth), self.inferred(ty, 0)),
        }
    }
}
