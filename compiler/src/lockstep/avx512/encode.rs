//! The bytes of x86-64 instructions, after volume 2 of Intel's Software Developer's Manual.

/// A vector register, or where the instruction says so a mask register or a general one.
pub(super) type Reg = u8;

pub(super) const RAX: Reg = 0;
pub(super) const RCX: Reg = 1;
pub(super) const RDX: Reg = 2;
pub(super) const RSI: Reg = 6;
pub(super) const RDI: Reg = 7;
pub(super) const R8: Reg = 8;
pub(super) const R9: Reg = 9;
pub(super) const R10: Reg = 10;
pub(super) const R11: Reg = 11;
/// In the place of an index, this means that there is none.
const NO_INDEX: Reg = 4;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Reg(Reg),
    /// `base + index * scale + offset`; for a gather or a scatter, the index is a vector register.
    At {
        base: Reg,
        index: Reg,
        scale: usize,
        offset: usize,
    },
}

pub(super) fn at(base: Reg, offset: usize) -> Operand {
    Operand::At { base, index: NO_INDEX, scale: 1, offset }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

impl Operand {
    /// The bits X and B, which extend the index and the base, or a register.
    fn extensions(self) -> u8 {
        match self {
            Self::Reg(reg) => reg >> 3 & 3,
            Self::At { base, index, .. } => index >> 2 & 2 | base >> 3,
        }
    }
}

/// The prefix that is part of an opcode.
#[derive(Clone, Copy)]
pub(super) enum Prefix {
    None,
    X66,
    XF3,
    XF2,
}

/// An instruction with an EVEX prefix.
#[derive(Clone, Copy)]
pub(super) struct Evex {
    prefix: Prefix,
    /// 1, 2 and 3 are `0F`, `0F38` and `0F3A`.
    map: u8,
    code: u8,
    w: bool,
    /// Of the widest operand: 16, 32 or 64.
    bytes: usize,
    mask: Reg,
    zeroes: bool,
    immediate: Option<u8>,
}

impl Evex {
    pub(super) const fn new(prefix: Prefix, map: u8, code: u8, w: bool) -> Self {
        Self { prefix, map, code, w, bytes: 64, mask: 0, zeroes: false, immediate: None }
    }

    pub(super) fn bytes(self, bytes: usize) -> Self {
        Self { bytes: bytes.min(64), ..self }
    }

    /// Lanes outside the mask keep their values.
    pub(super) fn masked(self, mask: Reg) -> Self {
        Self { mask, ..self }
    }

    /// Lanes outside the mask become zero.
    pub(super) fn zeroing(self, mask: Reg) -> Self {
        Self { mask, zeroes: true, ..self }
    }

    pub(super) fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }
}

/// An instruction on general registers, as `reg, operand`.
#[derive(Clone, Copy)]
pub(super) enum General {
    Add = 0x03,
    Xor = 0x33,
    Cmp = 0x3B,
    Mov = 0x8B,
    Lea = 0x8D,
}

/// When a jump is taken; comparisons are unsigned.
#[derive(Clone, Copy)]
pub(super) enum When {
    Below = 2,
    NotBelow = 3,
    Zero = 4,
    NotZero = 5,
    Above = 7,
    Always,
}

#[derive(Default)]
pub(super) struct Code(pub Vec<u8>);

impl Code {
    fn operands(&mut self, reg: Reg, operand: Operand) {
        match operand {
            Operand::Reg(other) => self.0.push(0xC0 | (reg & 7) << 3 | other & 7),
            Operand::At { base, index, scale, offset } => {
                self.0.extend([0x84 | (reg & 7) << 3, (scale.ilog2() as u8) << 6 | (index & 7) << 3 | base & 7]);
                self.0.extend((offset as u32).to_le_bytes());
            }
        }
    }

    /// `op reg, second, operand`. An instruction of two operands takes 0 for `second`.
    pub(super) fn evex(&mut self, op: Evex, reg: Reg, second: Reg, operand: impl Into<Operand>) {
        let operand = operand.into();
        let fifth = if let Operand::At { index, .. } = operand { second | index } else { second } >> 4;
        self.0.extend([
            0x62,
            ((reg & 8) << 4 | operand.extensions() << 5 | reg & 16) ^ 0xF0 | op.map,
            u8::from(op.w) << 7 | (!second & 15) << 3 | 4 | op.prefix as u8,
            u8::from(op.zeroes) << 7 | (op.bytes.ilog2() as u8 - 4) << 5 | (fifth ^ 1) << 3 | op.mask,
            op.code,
        ]);
        self.operands(reg, operand);
        self.0.extend(op.immediate);
    }

    pub(super) fn general(&mut self, op: General, reg: Reg, operand: impl Into<Operand>) {
        let operand = operand.into();
        self.0.extend([0x48 | reg >> 3 << 2 | operand.extensions(), op as u8]);
        self.operands(reg, operand);
    }

    /// `cmp byte [operand], value`
    pub(super) fn compare_byte(&mut self, operand: Operand, value: u8) {
        self.0.extend([0x40 | operand.extensions(), 0x80]);
        self.operands(7, operand);
        self.0.push(value);
    }

    pub(super) fn shift_right(&mut self, reg: Reg, bits: u32) {
        self.0.extend([0x48 | reg >> 3, 0xC1, 0xE8 | reg & 7, bits as u8]);
    }

    /// `kunpckbw to, high, low`
    pub(super) fn join_masks(&mut self, to: Reg, low: Reg, high: Reg) {
        self.0.extend([0xC5, 0x85 | (!high & 15) << 3, 0x4B, 0xC0 | to << 3 | low]);
    }

    /// `kshiftrw to, from, 8`
    pub(super) fn upper_mask(&mut self, to: Reg, from: Reg) {
        self.0.extend([0xC4, 0xE3, 0xF9, 0x30, 0xC0 | to << 3 | from, 8]);
    }

    /// `kortestw a, b`: zero if both are empty.
    pub(super) fn test_masks(&mut self, a: Reg, b: Reg) {
        self.0.extend([0xC5, 0xF8, 0x98, 0xC0 | a << 3 | b]);
    }

    /// A jump, which goes nowhere until it is given to [`aim`](Self::aim).
    pub(super) fn jump(&mut self, when: When) -> usize {
        match when {
            When::Always => self.0.push(0xE9),
            when => self.0.extend([0x0F, 0x80 | when as u8]),
        }
        self.0.extend([0; 4]);
        self.0.len()
    }

    pub(super) fn aim(&mut self, jump: usize, target: usize) {
        self.0[jump - 4..jump].copy_from_slice(&(target.wrapping_sub(jump) as u32).to_le_bytes());
    }

    /// Makes these jumps come here.
    pub(super) fn land(&mut self, jumps: impl IntoIterator<Item = usize>) {
        jumps.into_iter().for_each(|jump| self.aim(jump, self.0.len()));
    }

    /// `vzeroupper; ret`
    pub(super) fn leave(&mut self) {
        self.0.extend([0xC5, 0xF8, 0x77, 0xC3]);
    }
}
