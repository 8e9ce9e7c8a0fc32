//! Built-in ids, barriers, and the collectives of work-groups and sub-groups.

use rspirv::spirv::{BuiltIn, ExecutionMode, GroupOperation, Op, Scope};

use super::atomic::ALL_MEMORY;
use super::constant::literal;
use super::function::{Form, Writer};
use super::types::Number;
use super::{Dialect, Unit, refuse};
use crate::ir::{Inst, Type};
use crate::{Result, Scalar, Space};

/// The work-items of a work-group, in order.
const ITEMS: &str = "\
static uint falx_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }
static uint falx_item(void) {
    return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}";

/// NVIDIA's warps. Only the last one of a work-group can have fewer than 32 lanes.
const WARPS: &str = r#"static uint falx_lane(void) { return falx_item() % 32; }
static uint falx_members(void) { return 0xffffffffu >> (32 - falx_lanes()); }
static uint falx_shuffle_uint(uint x, uint lane) {
    uint y;
    asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, %3;" : "=r"(y) : "r"(x), "r"(lane), "r"(falx_members()));
    return y;
}
static ulong falx_shuffle_ulong(ulong x, uint lane) {
    return upsample(falx_shuffle_uint(x >> 32, lane), falx_shuffle_uint(x, lane));
}
static uint falx_ballot(uint x) {
    uint y;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, %2; }"
                 : "=r"(y) : "r"(x), "r"(falx_members()));
    return y;
}"#;

/// How many values a work-group collective holds in local memory at a time.
const SCRATCH: usize = 256;

/// An associative operation: its name, its expression in `a` and `b`, and its identity.
struct Fold {
    number: Number,
    verb: &'static str,
    formula: &'static str,
    identity: String,
}

impl Fold {
    fn sum(number: Number) -> Fold {
        Fold { number, verb: "add", formula: "a + b", identity: "0".into() }
    }

    fn of(op: Op, number: Number) -> Option<Fold> {
        let ones = u64::MAX >> (64 - number.lane.bits());
        let int = |bits| literal(Scalar::Int(number.lane.bits()), bits);
        let (verb, formula, identity) = match op {
            Op::GroupIAdd | Op::GroupFAdd => return Some(Fold::sum(number)),
            Op::GroupUMin => ("min", "min(a, b)", int(ones)),
            Op::GroupSMin => ("min", "min(a, b)", int(ones >> 1)),
            Op::GroupFMin => ("min", "fmin(a, b)", "INFINITY".into()),
            Op::GroupUMax => ("max", "max(a, b)", int(0)),
            Op::GroupSMax => ("max", "max(a, b)", int(ones ^ (ones >> 1))),
            Op::GroupFMax => ("max", "fmax(a, b)", "-INFINITY".into()),
            _ => return None,
        };
        let number = if matches!(op, Op::GroupSMin | Op::GroupSMax) { number.signed() } else { number };
        Some(Fold { number, verb, formula, identity })
    }
}

impl Unit<'_> {
    fn declare_ids(&mut self) {
        self.declare("falx_items".into(), |_| ITEMS.into());
    }

    fn declare_warps(&mut self) {
        self.declare_ids();
        let lanes = self.sub_group_len();
        self.declare("falx_lanes".into(), |name| format!("static uint {name}(void) {{ return {lanes}; }}\n{WARPS}"));
    }

    /// The lanes of the running sub-group. As a constant, it spares each shuffle a test of which lanes take part.
    fn sub_group_len(&self) -> String {
        let size = self.dialect.sub_group_size();
        let is_whole = |group: &[u32]| group.iter().any(|&len| u64::from(len).is_multiple_of(size as u64));
        if self.module.entries.iter().all(|entry| entry.mode(ExecutionMode::LocalSize).is_some_and(is_whole)) {
            return format!("{size}u");
        }
        format!("min({size}u, falx_items() - falx_item() / {size} * {size})")
    }

    /// A function `(x, kind, scratch)` that gives the `GroupOperation` numbered `kind` over the work-group.
    /// If it were static, PoCL would give all groups the same scratch.
    fn work_group_fold(&mut self, Fold { number, verb, formula, identity }: &Fold) -> String {
        self.declare_ids();
        self.declare(format!("falx_group_{verb}_{number}"), |name| {
            format!(
                "{number} {name}({number} x, uint kind, local void *scratch) {{
    typedef {number} __attribute__((may_alias)) element;
    local element *sums = scratch;
    {number} a = {identity}, b, before = a;
    for (uint start = 0; start < falx_items(); start += {SCRATCH}) {{
        uint own = falx_item() - start, count = min({SCRATCH}u, falx_items() - start);
        if (own < count) sums[own] = x;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < count; i++) {{
            if (i == own) before = a;
            b = sums[i];
            a = {formula};
        }}
        barrier(CLK_LOCAL_MEM_FENCE);
    }}
    if (kind == 0) return a;
    a = before, b = x;
    return kind == 1 ? {formula} : a;
}}"
            )
        })
    }

    /// As [`Unit::work_group_fold`], over a warp and with no scratch memory.
    fn warp_fold(&mut self, Fold { number, verb, formula, identity }: &Fold) -> String {
        self.declare_warps();
        let [below, previous, last] =
            ["lane - distance", "lane - 1", "falx_lanes() - 1"].map(|lane| shuffle(*number, "b", lane));
        self.declare(format!("falx_warp_{verb}_{number}"), |name| {
            format!(
                "static {number} {name}({number} b, uint kind) {{
    uint lane = falx_lane();
    for (uint distance = 1; distance < 32; distance *= 2) {{
        {number} a = {below};
        if (lane >= distance) b = {formula};
    }}
    if (kind == 0) return {last};
    if (kind == 1) return b;
    b = {previous};
    return lane == 0 ? ({number})({identity}) : b;
}}"
            )
        })
    }
}

/// The scalar `value` of another lane of the warp.
fn shuffle(number: Number, value: &str, lane: &str) -> String {
    let bits = number.as_bits();
    let carrier = if bits.lane.bits() == 64 { "ulong" } else { "uint" };
    match number.lane {
        Scalar::Float(_) => format!("as_{number}(({bits})falx_shuffle_{carrier}(as_{bits}({value}), {lane}))"),
        _ => format!("({number})falx_shuffle_{carrier}({value}, {lane})"),
    }
}

impl Writer<'_, '_> {
    pub fn built_in(&mut self, variable: &Inst) -> Result<()> {
        let Some(built_in) = self.unit.module.built_in(variable.id) else { return refuse("an input is no built-in") };
        let function = match built_in {
            BuiltIn::GlobalInvocationId => "get_global_id",
            BuiltIn::LocalInvocationId => "get_local_id",
            BuiltIn::WorkgroupId => "get_group_id",
            BuiltIn::GlobalSize => "get_global_size",
            BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => "get_local_size",
            BuiltIn::NumWorkgroups => "get_num_groups",
            BuiltIn::GlobalOffset => "get_global_offset",
            _ => {
                let text = self.scalar_built_in(built_in)?;
                self.alias(variable, text, Form::BuiltInScalar);
                return Ok(());
            }
        };
        let Type::Pointer(_, pointee) = self.ty(variable.ty) else { return refuse("a variable is not a pointer") };
        let text = format!("(({})({function}(0), {function}(1), {function}(2)))", self.unit.number(pointee)?);
        self.alias(variable, text, Form::BuiltInVector(function));
        Ok(())
    }

    fn scalar_built_in(&mut self, built_in: BuiltIn) -> Result<String> {
        let size = self.unit.dialect.sub_group_size();
        self.unit.declare_ids();
        Ok(match built_in {
            BuiltIn::WorkDim => "get_work_dim()".into(),
            BuiltIn::LocalInvocationIndex => "falx_item()".into(),
            BuiltIn::GlobalLinearId => {
                let [x, y, z] = [0, 1, 2].map(|axis| format!("(get_global_id({axis}) - get_global_offset({axis}))"));
                format!("(({z} * get_global_size(1) + {y}) * get_global_size(0) + {x})")
            }
            BuiltIn::SubgroupMaxSize => format!("{size}u"),
            BuiltIn::SubgroupSize => self.unit.sub_group_len(),
            BuiltIn::NumSubgroups | BuiltIn::NumEnqueuedSubgroups => {
                format!("((falx_items() + {}) / {size})", size - 1)
            }
            BuiltIn::SubgroupId => format!("(falx_item() / {size})"),
            BuiltIn::SubgroupLocalInvocationId => format!("(falx_item() % {size})"),
            other => return refuse(format!("there is no built-in {other:?}")),
        })
    }

    pub fn group(&mut self, inst: &Inst) -> Option<Result<()>> {
        match (inst.op, self.unit.module.group_scope(inst)) {
            (Op::SubgroupShuffleINTEL, _) => Some(self.shuffle(inst, 0, "")),
            (Op::SubgroupShuffleXorINTEL, _) => Some(self.shuffle(inst, 0, "falx_lane() ^ ")),
            (Op::SubgroupBallotKHR, _) => Some(self.ballot(inst)),
            (_, Some(Scope::Workgroup)) => self.work_group(inst),
            (_, Some(Scope::Subgroup)) => self.sub_group(inst),
            _ => None,
        }
    }

    fn work_group(&mut self, inst: &Inst) -> Option<Result<()>> {
        match inst.op {
            Op::ControlBarrier => self.line(format_args!("barrier({});", self.fence_flags(inst.arg(2)))),
            Op::GroupWaitEvents => self.line(format_args!("barrier({ALL_MEMORY});")),
            Op::GroupAsyncCopy => return Some(self.copy_together(inst)),
            Op::GroupBroadcast => return Some(self.broadcast(inst)),
            Op::GroupAny | Op::GroupAll => return Some(self.vote(inst)),
            op => return self.fold(inst, Fold::of(op, self.unit.as_number(inst.ty)?)?, Scope::Workgroup).into(),
        }
        Some(Ok(()))
    }

    fn sub_group(&mut self, inst: &Inst) -> Option<Result<()>> {
        Some(match inst.op {
            Op::ControlBarrier => {
                if self.unit.dialect == Dialect::Nvidia {
                    self.unit.declare_warps();
                    self.line(r#"asm volatile("bar.warp.sync %0;" :: "r"(falx_members()) : "memory");"#);
                }
                Ok(())
            }
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast | Op::GroupNonUniformShuffle => self.shuffle(inst, 1, ""),
            Op::GroupNonUniformShuffleXor => self.shuffle(inst, 1, "falx_lane() ^ "),
            Op::GroupNonUniformShuffleUp => self.shuffle(inst, 1, "falx_lane() - "),
            Op::GroupNonUniformShuffleDown => self.shuffle(inst, 1, "falx_lane() + "),
            Op::GroupAny | Op::GroupAll => self.value(inst.arg(1)).and_then(|holds| {
                if self.unit.dialect == Dialect::Standard {
                    return self.define(inst, holds);
                }
                self.unit.declare_warps();
                let not = if inst.op == Op::GroupAll { "!" } else { "" };
                self.define(inst, format_args!("{not}falx_ballot({not}{holds})"))
            }),
            op => self.fold(inst, Fold::of(op, self.unit.as_number(inst.ty)?)?, Scope::Subgroup),
        })
    }

    fn ballot(&mut self, inst: &Inst) -> Result<()> {
        let holds = self.value(inst.arg(0))?;
        if self.unit.dialect == Dialect::Standard {
            return self.define(inst, format_args!("(uint4)({holds}, 0, 0, 0)"));
        }
        self.unit.declare_warps();
        self.define(inst, format_args!("(uint4)(falx_ballot({holds}), 0, 0, 0)"))
    }

    /// The operand at `index` of another lane, whose number is `prefix` followed by the next operand.
    fn shuffle(&mut self, inst: &Inst, index: usize, prefix: &str) -> Result<()> {
        let (value, lane) = (self.value(inst.arg(index))?, self.value(inst.arg(index + 1))?);
        if self.unit.dialect == Dialect::Standard {
            return self.define(inst, value);
        }
        self.unit.declare_warps();
        let (number, lane) = (self.unit.number(inst.ty)?, format!("{prefix}{lane}"));
        if !number.is_vector() {
            return self.define(inst, shuffle(number, &value.text, &lane));
        }
        let parts = (0..number.lanes).map(|part| Ok(shuffle(number.lane_type(), &self.lane(&value, part)?, &lane)));
        let parts = parts.collect::<Result<Vec<_>>>()?.join(", ");
        self.define(inst, format_args!("({number})({parts})"))
    }

    /// Local memory for the work-group collectives of this kernel.
    fn scratch(&mut self) -> &'static str {
        self.declare(format!("local ulong scratch[{SCRATCH}]"));
        "scratch"
    }

    fn fold(&mut self, inst: &Inst, fold: Fold, scope: Scope) -> Result<()> {
        let (value, kind) = (self.value(inst.arg(2))?, inst.word(1));
        if fold.number.is_vector() || kind > GroupOperation::ExclusiveScan as u32 {
            return refuse("only reductions and scans of scalars are handled");
        }
        let expression = match (scope, self.unit.dialect) {
            (Scope::Workgroup, _) => {
                format!("{}({value}, {kind}, {})", self.unit.work_group_fold(&fold), self.scratch())
            }
            (_, Dialect::Nvidia) => format!("{}({value}, {kind})", self.unit.warp_fold(&fold)),
            _ if kind == GroupOperation::ExclusiveScan as u32 => fold.identity,
            _ => value.text,
        };
        self.define(inst, expression)
    }

    fn vote(&mut self, inst: &Inst) -> Result<()> {
        let (holds, not) = (self.value(inst.arg(1))?, if inst.op == Op::GroupAll { "!" } else { "" });
        let count = Fold::sum(Number::scalar(Scalar::Int(32)));
        let call = format!("{not}{}({not}{holds}, 0, {})", self.unit.work_group_fold(&count), self.scratch());
        self.define(inst, call)
    }

    fn broadcast(&mut self, inst: &Inst) -> Result<()> {
        let ((value, number), source) = (self.numeric(inst, 1)?, self.value(inst.arg(2))?);
        let axes = self.unit.number(source.ty)?.lanes;
        let coordinate = |axis| if axes == 1 { Ok(source.text.clone()) } else { self.lane(&source, axis) };
        let tests = (0..axes).map(|axis| Ok(format!("get_local_id({axis}) == {}", coordinate(axis)?)));
        let is_source = tests.collect::<Result<Vec<_>>>()?.join(" && ");
        let name = self.unit.element(inst.ty).to_string();
        let cell = format!("*(local {} *){}", self.unit.aliasing(&name, &name, 8), self.scratch());
        self.line(format_args!("if ({is_source}) {cell} = {value};"));
        self.line("barrier(CLK_LOCAL_MEM_FENCE);");
        self.define(inst, format_args!("({number}){cell}"))?;
        self.line("barrier(CLK_LOCAL_MEM_FENCE);");
        Ok(())
    }

    /// Each work-item copies its share at once; waiting for the event is then a barrier.
    fn copy_together(&mut self, inst: &Inst) -> Result<()> {
        let ((to, to_space, element), (from, from_space, _)) =
            (self.writable_target(inst.arg(1))?, self.target(inst.arg(2))?);
        let (count, stride) = (self.value(inst.arg(3))?, self.value(inst.arg(4))?);
        self.unit.number(element)?;
        let name = self.unit.element(element).to_string();
        let ty = self.unit.aliasing(&name, &name, self.layout(element).align);
        let [to, from] = [(to, to_space), (from, from_space)].map(|(pointer, space)| match space {
            Space::Local => format!("((local {ty} *){pointer})[i]"),
            _ => format!("(({space} {ty} *){pointer})[i * {stride}]"),
        });
        self.unit.declare_ids();
        self.line(format_args!("for (ulong i = falx_item(); i < {count}; i += falx_items()) {to} = {from};"));
        self.define(inst, "0")
    }
}
