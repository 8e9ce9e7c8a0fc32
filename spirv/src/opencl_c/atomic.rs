//! Atomic operations and fences.

use rspirv::spirv::{MemorySemantics, Op, Scope};

use super::function::Writer;
use super::types::Number;
use super::{Dialect, refuse};
use crate::features::is_atomic;
use crate::ir::{Id, Inst};
use crate::{Result, Scalar, Space};

const ACQUIRES: MemorySemantics = MemorySemantics::ACQUIRE.union(BOTH_WAYS);
const RELEASES: MemorySemantics = MemorySemantics::RELEASE.union(BOTH_WAYS);
const BOTH_WAYS: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE.union(MemorySemantics::SEQUENTIALLY_CONSISTENT);

/// The flags of a barrier or fence that orders all memory.
pub(super) const ALL_MEMORY: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

impl Writer<'_, '_> {
    pub fn atomic(&mut self, inst: &Inst) -> Option<Result<()>> {
        match inst.op {
            Op::MemoryBarrier => self.fence(inst.arg(0), self.fence_flags(inst.arg(1))),
            op => return is_atomic(op).then(|| self.ordered(inst)),
        }
        Some(Ok(()))
    }

    /// The memory semantics that the operand `id` gives; the strongest, if it is not a constant.
    fn semantics(&self, id: Id) -> MemorySemantics {
        let bits = self.unit.module.globals.bits(id);
        bits.map_or(MemorySemantics::all(), |bits| MemorySemantics::from_bits_retain(bits as u32))
    }

    pub fn fence_flags(&self, semantics: Id) -> &'static str {
        let has = |memory| self.semantics(semantics).intersects(memory);
        let global = MemorySemantics::CROSS_WORKGROUP_MEMORY | MemorySemantics::IMAGE_MEMORY;
        match (has(MemorySemantics::WORKGROUP_MEMORY), has(global)) {
            (true, true) => ALL_MEMORY,
            (false, true) => "CLK_GLOBAL_MEM_FENCE",
            (_, false) => "CLK_LOCAL_MEM_FENCE",
        }
    }

    pub fn fence(&mut self, scope: Id, flags: &str) {
        let is_within_group = self.unit.module.globals.bits(scope).is_some_and(|it| it >= Scope::Workgroup as u64);
        // NVIDIA's `mem_fence` orders memory only within a work-group.
        if self.unit.dialect == Dialect::Nvidia && !is_within_group {
            self.line(r#"asm volatile("membar.gl;" ::: "memory");"#);
        } else {
            self.line(format_args!("mem_fence({flags});"));
        }
    }

    /// The atomics of OpenCL C 1.2 are relaxed, so fences give the order.
    fn ordered(&mut self, inst: &Inst) -> Result<()> {
        let semantics = self.semantics(inst.arg(2));
        if semantics.intersects(RELEASES) {
            self.fence(inst.arg(1), ALL_MEMORY);
        }
        self.relaxed(inst)?;
        if semantics.intersects(ACQUIRES) {
            self.fence(inst.arg(1), ALL_MEMORY);
        }
        Ok(())
    }

    fn relaxed(&mut self, inst: &Inst) -> Result<()> {
        let (pointer, space, pointee) = self.writable_target(inst.arg(0))?;
        let number = self.unit.number(pointee)?;
        if number.is_vector() || number.lane.bits() < 32 || space == Space::Private {
            return refuse("atomics need a 32- or 64-bit number in global or local memory");
        }
        let is_signed = matches!(inst.op, Op::AtomicSMin | Op::AtomicSMax);
        let word = if is_signed { number.signed() } else { number.as_bits() };
        let address = format!("(volatile {space} {word} *){pointer}");
        let mut operands = Vec::new();
        for id in inst.ids_from(3) {
            operands.push(word.reinterpret(number, &self.value(id)?.text));
        }
        let (verb, operands) = match (inst.op, &operands[..]) {
            (Op::AtomicLoad, _) => return self.define(inst, number.reinterpret(word, &format!("*{address}"))),
            (Op::AtomicStore, [value]) => return self.store_word(&address, value),
            (Op::AtomicFlagClear, _) => return self.store_word(&address, "0"),
            (Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT, _) => {
                let (function, value) = (self.float_atomic(inst.op, space, number), self.value(inst.arg(3))?);
                return self.define(inst, format_args!("{function}({address}, {value})"));
            }
            (Op::AtomicFlagTestAndSet, _) => ("xchg", ", 1u".into()),
            (Op::AtomicIIncrement, _) => ("inc", String::new()),
            (Op::AtomicIDecrement, _) => ("dec", String::new()),
            (Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak, [_, value, expected]) => {
                ("cmpxchg", format!(", {expected}, {value}"))
            }
            (op, [value]) => (verb(op), format!(", {value}")),
            _ => return refuse("it has the wrong number of operands"),
        };
        let call = format!("{}({address}{operands})", self.atomic_function(verb, word));
        self.define(inst, number.reinterpret(word, &call))
    }

    fn store_word(&mut self, address: &str, value: &str) -> Result<()> {
        self.line(format_args!("*{address} = {value};"));
        Ok(())
    }

    fn atomic_function(&mut self, verb: &str, word: Number) -> String {
        if word.lane.bits() == 32 {
            return format!("atomic_{verb}");
        }
        let is_extended = matches!(verb, "min" | "max" | "and" | "or" | "xor");
        self.unit.enable(if is_extended { "cl_khr_int64_extended_atomics" } else { "cl_khr_int64_base_atomics" });
        format!("atom_{verb}")
    }

    /// A function that updates a float, given the address of its bits, and returns the old value.
    fn float_atomic(&mut self, op: Op, space: Space, float: Number) -> String {
        let (verb, new) = match op {
            Op::AtomicFAddEXT => ("add", "old + x"),
            Op::AtomicFMinEXT => ("min", "fmin(old, x)"),
            _ => ("max", "fmax(old, x)"),
        };
        let word = float.as_bits();
        let body = if self.unit.dialect == Dialect::Nvidia && op == Op::AtomicFAddEXT {
            let state = if space == Space::Local { "shared" } else { "global" };
            let (bits, register) = (float.lane.bits(), if float.lane == Scalar::Float(32) { 'f' } else { 'd' });
            format!(
                r#"asm volatile("atom.{state}.add.f{bits} %0, [%1], %2;" : "={register}"(old) : "l"((ulong)p), "{register}"(x) : "memory");"#
            )
        } else {
            let exchange = self.atomic_function("cmpxchg", word);
            format!(
                "{word} seen = *p, expected;
    do {{
        expected = seen;
        old = as_{float}(expected);
        seen = {exchange}(p, expected, as_{word}({new}));
    }} while (seen != expected);"
            )
        };
        self.unit.declare(format!("falx_{space}_{float}_{verb}"), |name| {
            format!("static {float} {name}(volatile {space} {word} *p, {float} x) {{\n    {float} old;\n    {body}\n    return old;\n}}")
        })
    }
}

fn verb(op: Op) -> &'static str {
    match op {
        Op::AtomicIAdd => "add",
        Op::AtomicISub => "sub",
        Op::AtomicSMin | Op::AtomicUMin => "min",
        Op::AtomicSMax | Op::AtomicUMax => "max",
        Op::AtomicAnd => "and",
        Op::AtomicOr => "or",
        Op::AtomicXor => "xor",
        _ => "xchg",
    }
}
