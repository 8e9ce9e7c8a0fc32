//! The instructions that compute. The result's registers are never an operand's.

use super::cache::{SCRATCH, halves, mover};
use super::encode::{Evex, Prefix, Reg};
use super::{Assembler, HELD, ONES, SIGNS, SPARE_MASKS, constant, sized};
use crate::lockstep::{Binary, Compare, Unary};
use crate::types::Scalar;

const AND: u8 = 0xDB;
const AND_NOT: u8 = 0xDF;
pub(super) const XOR: u8 = 0xEF;
/// `vextracti64x4` and `vinserti64x4`, of the upper half.
pub(super) const TAKE_UPPER: Evex = Evex::new(Prefix::X66, 3, 0x3B, true);
pub(super) const PUT_UPPER: Evex = Evex::new(Prefix::X66, 3, 0x3A, true);

/// The `ps` or the `pd` form of an instruction.
fn packed(code: u8, ty: Scalar) -> Evex {
    Evex::new(if ty == Scalar::F32 { Prefix::None } else { Prefix::X66 }, 1, code, ty == Scalar::F64)
}

fn instruction(op: Binary, ty: Scalar) -> Option<Evex> {
    use Binary::*;
    let (size, signed) = (ty.size(), ty.is_signed());
    let by_size = |forms: [(u8, u8); 3]| forms[(size / 2).min(2)];
    let (map, code) = match op {
        _ if ty.is_float() => {
            return [(Add, 0x58), (Mul, 0x59), (Sub, 0x5C), (Div, 0x5E)]
                .iter()
                .find(|each| each.0 == op)
                .map(|each| packed(each.1, ty));
        }
        Add => (1, [0xFC, 0xFD, 0xFE, 0xD4][size.ilog2() as usize]),
        Sub => (1, 0xF8 + size.ilog2() as u8),
        And => (1, AND),
        Or => (1, 0xEB),
        Xor => (1, XOR),
        Min if signed => by_size([(2, 0x38), (1, 0xEA), (2, 0x39)]),
        Max if signed => by_size([(2, 0x3C), (1, 0xEE), (2, 0x3D)]),
        Min => by_size([(1, 0xDA), (2, 0x3A), (2, 0x3B)]),
        Max => by_size([(1, 0xDE), (2, 0x3E), (2, 0x3F)]),
        Mul if size > 1 => {
            if size == 2 {
                (1, 0xD5)
            } else {
                (2, 0x40)
            }
        }
        Shl if size > 1 => (2, if size == 2 { 0x12 } else { 0x47 }),
        Shr if size > 1 => (2, if size == 2 { 0x10 } else { 0x45 } + u8::from(signed)),
        Mul | Shl | Shr | Div | Rem | MulHigh => return None,
    };
    Some(sized(map, code, size))
}

/// The instruction that converts between two types of 32 or 64 bits.
fn conversion(from: Scalar, to: Scalar) -> Option<Evex> {
    use {Prefix as P, Scalar::*};
    let (prefix, map, code) = match (from, to) {
        (I32 | I64, F32) => (P::None, 1, 0x5B),
        (U32 | U64, F32) => (P::XF2, 1, 0x7A),
        (I32 | I64, F64) => (P::XF3, 1, 0xE6),
        (U32 | U64, F64) => (P::XF3, 1, 0x7A),
        (F32, I32) => (P::XF3, 1, 0x5B),
        (F64, I32) => (P::X66, 1, 0xE6),
        (F32 | F64, U32) => (P::None, 1, 0x78),
        (F32 | F64, I64) => (P::X66, 1, 0x7A),
        (F32 | F64, U64) => (P::X66, 1, 0x78),
        (F32, F64) => (P::None, 1, 0x5A),
        (F64, F32) => (P::X66, 1, 0x5A),
        (I32, I64 | U64) => (P::X66, 2, 0x25),
        (U32, I64 | U64) => (P::X66, 2, 0x35),
        _ => return None,
    };
    Some(Evex::new(prefix, map, code, from.size() == 8))
}

impl Assembler {
    /// `op to, a, b`, for each half.
    fn each(&mut self, op: Evex, size: usize, to: Reg, a: Option<Reg>, b: Reg) {
        halves(size).for_each(|half| self.code.evex(op, to + half, a.map_or(0, |a| a + half), b + half));
    }

    pub(super) fn copy(&mut self, size: usize, to: Reg, from: Reg) {
        self.each(mover(size, false), size, to, None, from);
    }

    /// `op to, a, signs`
    fn with_signs(&mut self, op: Evex, ty: Scalar, to: Reg, a: Reg) {
        halves(ty.size()).for_each(|half| self.code.evex(op, to + half, a + half, constant(SIGNS[ty.size() / 8])));
    }

    pub(super) fn unary(&mut self, op: Unary, ty: Scalar, to: Reg, a: Reg) -> Option<()> {
        let size = ty.size();
        match op {
            Unary::Neg => self.with_signs(sized(1, XOR, size), ty, to, a),
            Unary::Not if ty == Scalar::Bool => self.code.evex(sized(1, XOR, 1), to, a, constant(ONES)),
            // vpternlog
            Unary::Not => self.each(sized(3, 0x25, size).with(0x55), size, to, Some(a), a),
            Unary::LeadingZeros if size >= 4 => self.each(sized(2, 0x44, size), size, to, None, a),
            Unary::LeadingZeros | Unary::CountOnes => return None,
        }
        Some(())
    }

    pub(super) fn binary(&mut self, op: Binary, ty: Scalar, to: Reg, [a, b]: [Reg; 2]) -> Option<()> {
        instruction(op, ty).map(|op| self.each(op, ty.size(), to, Some(a), b))
    }

    /// The result goes into [`HELD`] too.
    pub(super) fn compare(&mut self, op: Compare, ty: Scalar, to: Reg, [a, b]: [Reg; 2]) {
        let integers = sized(3, if ty.size() < 4 { 0x3E } else { 0x1E } + u8::from(ty.is_signed()), ty.size());
        let test = if ty.is_float() { packed(0xC2, ty) } else { integers }.with(match op {
            Compare::Eq => 0,
            Compare::Lt => 1,
            Compare::Le => 2,
            Compare::Ne => 4,
        });
        self.code.evex(test, HELD, a, b);
        if ty.size() == 8 {
            self.code.evex(test, SPARE_MASKS[0], a + 1, b + 1);
            self.code.join_masks(HELD, HELD, SPARE_MASKS[0]);
        }
        self.code.evex(mover(1, false).zeroing(HELD), to, 0, constant(ONES));
    }

    pub(super) fn keep(&mut self, wanted: bool, to: Reg, mask: Reg, condition: Reg) {
        self.code.evex(sized(1, if wanted { AND } else { AND_NOT }, 1), to, condition, mask);
    }

    /// The part of [`HELD`] that is for a half.
    pub(super) fn held(&mut self, half: Reg) -> Reg {
        if half == 0 {
            return HELD;
        }
        self.code.upper_mask(SPARE_MASKS[1], HELD);
        SPARE_MASKS[1]
    }

    /// By [`HELD`].
    pub(super) fn select(&mut self, ty: Scalar, to: Reg, [then, otherwise]: [Reg; 2]) {
        for half in halves(ty.size()) {
            // vpblendm
            let blend = sized(2, if ty.size() < 4 { 0x66 } else { 0x64 }, ty.size()).masked(self.held(half));
            self.code.evex(blend, to + half, otherwise + half, then + half);
        }
    }

    pub(super) fn convert(&mut self, from: Scalar, ty: Scalar, to: Reg, a: Reg) -> Option<()> {
        let [between, upper] = SCRATCH;
        // vpmovqd, vpmovdw and vpmovdb have their result second.
        let narrow = |code| Evex::new(Prefix::XF3, 2, code, false);
        match (from.size(), ty.size()) {
            (size @ (1 | 2), _) => {
                // vpmovsx and vpmovzx
                let code = if from.is_signed() { 0x21 } else { 0x31 } + (size as u8 - 1) * 2;
                self.code.evex(Evex::new(Prefix::X66, 2, code, false), between, 0, a);
                self.convert(Scalar::I32, ty, to, between)?;
            }
            (_, size @ (1 | 2)) => {
                self.convert(from, Scalar::I32, between, a)?;
                self.code.evex(narrow(if size == 1 { 0x31 } else { 0x33 }), between, 0, to);
            }
            (4, 8) => {
                self.code.evex(TAKE_UPPER.with(1), a, 0, upper);
                self.code.evex(conversion(from, ty)?, to, 0, a);
                self.code.evex(conversion(from, ty)?, to + 1, 0, upper);
            }
            (8, 4) => {
                for (to, a) in [(to, a), (upper, a + 1)] {
                    match conversion(from, ty) {
                        Some(op) => self.code.evex(op, to, 0, a),
                        None => self.code.evex(narrow(0x35), a, 0, to),
                    }
                }
                self.code.evex(PUT_UPPER.with(1), to, to, upper);
            }
            (size, _) => self.each(conversion(from, ty).unwrap_or(mover(size, false)), size, to, None, a),
        }
        Some(())
    }

    pub(super) fn math(&mut self, name: &str, ty: Scalar, to: Reg, args: &[Reg]) -> Option<()> {
        let size = ty.size();
        match (name, args) {
            ("sqrt", &[x]) => self.each(packed(0x51, ty), size, to, None, x),
            ("rint" | "floor" | "ceil" | "trunc", &[x]) => {
                let mode = ["rint", "floor", "ceil", "trunc"].iter().position(|each| *each == name)? as u8;
                // vrndscale
                self.each(sized(3, 8 + size as u8 / 8, size).with(8 | mode), size, to, None, x);
            }
            // vpternlog, as `x & !signs`
            ("fabs", &[x]) => self.with_signs(sized(3, 0x25, size).with(0x44), ty, to, x),
            ("copysign", &[x, y]) => {
                self.copy(size, to, x);
                // vpternlog, as `if signs { y } else { x }`
                self.with_signs(sized(3, 0x25, size).with(0xD8), ty, to, y);
            }
            ("fma", &[x, y, z]) => {
                self.copy(size, to, z);
                // vfmadd231
                self.each(sized(2, 0xB8, size), size, to, Some(x), y);
            }
            ("fmin" | "fmax", &[x, y]) => {
                self.each(packed(if name == "fmin" { 0x5D } else { 0x5F }, ty), size, to, Some(y), x);
                // That gives `x` where either is a NaN, which is right unless it is `x`.
                for half in halves(size) {
                    self.code.evex(packed(0xC2, ty).with(3), SPARE_MASKS[0], x + half, x + half);
                    self.code.evex(mover(size, false).masked(SPARE_MASKS[0]), to + half, 0, y + half);
                }
            }
            _ => return None,
        }
        Some(())
    }
}
