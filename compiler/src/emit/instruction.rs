//! One IR instruction as SPIR-V.

use falx_spirv::status;
use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Capability, Op as Spv, OpenclStd100Op as Std, Scope, StorageClass, Word};

use super::Emitter;
use crate::failure::Kind;
use crate::ir::{Binary, Compare, Id, Op, SiteId, Unary, Value};
use crate::types::Scalar;

/// What the device libraries put before a function's C name.
const LIBRARY: &str = "__devicelib_";

/// The math functions that the device libraries do not hold.
fn direct(name: &str) -> Option<Std> {
    Some(match name {
        "rint" => Std::rint,
        "mad" => Std::mad,
        "native_divide" => Std::native_divide,
        "native_exp" => Std::native_exp,
        "native_exp2" => Std::native_exp2,
        "native_log" => Std::native_log,
        "native_log2" => Std::native_log2,
        "native_sqrt" => Std::native_sqrt,
        "native_rsqrt" => Std::native_rsqrt,
        _ => return None,
    })
}

impl Emitter<'_> {
    pub(super) fn instruction(&mut self, value: Value) {
        let f = self.f;
        let (ty, args): (_, Vec<_>) = (f[value].ty, f[value].args.iter().map(|arg| self.values[arg]).collect());
        let (result, from) = (self.m.scalar(ty), f[value].args.first().map_or(ty, |&arg| f[arg].ty));
        let id = match f[value].op {
            Op::Const(bits) => self.m.constant(ty, bits),
            Op::Param(k) => self.params[&k],
            Op::Id(id) => self.id(id),
            Op::Unary(Unary::Neg) => self.m.op(Spv::FNegate, result, &args),
            // `OpLogicalNot` crashes Intel's compiler for GPUs.
            Op::Unary(Unary::Not) if ty == Scalar::Bool => {
                let no = self.m.constant(ty, 0);
                self.m.op(Spv::LogicalEqual, result, &[args[0], no])
            }
            Op::Unary(Unary::Not) => self.m.op(Spv::Not, result, &args),
            Op::Unary(Unary::LeadingZeros) => self.m.opencl(Std::clz, result, &args),
            Op::Unary(Unary::CountOnes) => self.m.opencl(Std::popcount, result, &args),
            Op::Binary(op) => self.binary(op, ty, &args),
            Op::Compare(op) => self.m.op(comparison(op, from), result, &args),
            Op::Select => self.m.op(Spv::Select, result, &args),
            Op::Convert => self.convert(args[0], from, ty),
            Op::Truncate => self.m.op(if ty.is_signed() { Spv::ConvertFToS } else { Spv::ConvertFToU }, result, &args),
            Op::Bitcast if self.m.scalar(from) == result => args[0],
            Op::Bitcast => self.m.op(Spv::Bitcast, result, &args),
            Op::Math(name) => match direct(name) {
                Some(function) => self.m.opencl(function, result, &args),
                None => {
                    let name = format!("{LIBRARY}{name}{}", if ty == Scalar::F32 { "f" } else { "" });
                    let types = f[value].args.iter().map(|&arg| self.m.scalar(f[arg].ty));
                    let typed: Vec<_> = args.into_iter().zip(types).collect();
                    self.m.call(&name, result, &typed)
                }
            },
            Op::Element(k) => {
                self.m.value(Spv::CompositeExtract, result, [Operand::IdRef(args[0]), Operand::LiteralBit32(k.into())])
            }
            Op::Get(var) => self.get(var, args.first().copied()),
            Op::Set(var) => return self.set(var, args[0], args.get(1).copied()),
            Op::Load(memory, count) => self.load(value, memory, args[0], count.into()),
            Op::Store(memory) => return self.store(memory, ty, args[0], &args[1..]),
            Op::Atomic(op, memory) => self.atomic(op, memory, ty, args[0], &args[1..]),
            Op::Barrier(_) => return self.barrier(),
            Op::Shuffle(_) => {
                self.m.require_extension(Capability::SubgroupShuffleINTEL, "SPV_INTEL_subgroups");
                let lane = self.convert(args[1], Scalar::U64, Scalar::U32);
                self.m.op(Spv::SubgroupShuffleINTEL, result, &[args[0], lane])
            }
            Op::Ballot(_) => {
                self.m.require_extension(Capability::SubgroupBallotKHR, "SPV_KHR_shader_ballot");
                let (word, words) = (self.m.scalar(Scalar::U32), self.m.lanes(Scalar::U32, 4));
                let all = Operand::IdRef(self.m.op(Spv::SubgroupBallotKHR, words, &args));
                let first = self.m.value(Spv::CompositeExtract, word, [all, Operand::LiteralBit32(0)]);
                self.convert(first, Scalar::U32, ty)
            }
            Op::AnyLane => {
                self.m.require(Capability::Groups);
                let scope = self.scope(Scope::Subgroup);
                self.m.op(Spv::GroupAny, result, &[scope, args[0]])
            }
            Op::Claim => {
                let (word, zero) = (self.m.scalar(Scalar::U32), self.m.constant(Scalar::U32, 0));
                let has_won = self.m.call(status::CLAIM, word, &[]);
                self.m.op(Spv::INotEqual, result, &[has_won, zero])
            }
            Op::Record => return self.record(&args),
            Op::AssertFail(site) => return self.assert_fail(site, &args),
            Op::Input(_) | Op::Overflows(_) | Op::Check(_) => unreachable!("the passes have removed {:?}", f[value].op),
        };
        self.values.insert(value, id);
    }

    fn id(&mut self, id: Id) -> Word {
        let (built_in, axis) = match id {
            Id::Global(axis) => (BuiltIn::GlobalInvocationId, Some(axis)),
            Id::Local(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Id::Group(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Id::GlobalSize(axis) => (BuiltIn::GlobalSize, Some(axis)),
            Id::LocalSize(axis) => (BuiltIn::WorkgroupSize, Some(axis)),
            Id::GroupCount(axis) => (BuiltIn::NumWorkgroups, Some(axis)),
            Id::Zero => (BuiltIn::GlobalOffset, Some(0)),
            Id::SubGroup => (BuiltIn::SubgroupId, None),
            Id::SubGroupCount => (BuiltIn::NumSubgroups, None),
            Id::SubGroupSize => (BuiltIn::SubgroupSize, None),
            Id::Lane => (BuiltIn::SubgroupLocalInvocationId, None),
        };
        let ty = if axis.is_some() { self.m.lanes(Scalar::U64, 3) } else { self.m.scalar(Scalar::U32) };
        let (whole, result) = (self.m.built_in(built_in, ty), self.m.scalar(Scalar::U64));
        match axis {
            Some(axis) => {
                self.m.value(Spv::CompositeExtract, result, [Operand::IdRef(whole), Operand::LiteralBit32(axis.into())])
            }
            None => self.convert(whole, Scalar::U32, Scalar::U64),
        }
    }

    fn binary(&mut self, op: Binary, ty: Scalar, args: &[Word]) -> Word {
        let result = self.m.scalar(ty);
        let by_sign = |signed, unsigned| if ty.is_signed() { signed } else { unsigned };
        let spv = match (op, ty) {
            (Binary::And, Scalar::Bool) => Spv::LogicalAnd,
            (Binary::Or, Scalar::Bool) => Spv::LogicalOr,
            (Binary::Xor, Scalar::Bool) => Spv::LogicalNotEqual,
            (Binary::Add, Scalar::F32 | Scalar::F64) => Spv::FAdd,
            (Binary::Sub, Scalar::F32 | Scalar::F64) => Spv::FSub,
            (Binary::Mul, Scalar::F32 | Scalar::F64) => Spv::FMul,
            (Binary::Div, Scalar::F32 | Scalar::F64) => Spv::FDiv,
            (Binary::Add, _) => Spv::IAdd,
            (Binary::Sub, _) => Spv::ISub,
            (Binary::Mul, _) => Spv::IMul,
            (Binary::Div, _) => by_sign(Spv::SDiv, Spv::UDiv),
            (Binary::Rem, _) => by_sign(Spv::SRem, Spv::UMod),
            (Binary::And, _) => Spv::BitwiseAnd,
            (Binary::Or, _) => Spv::BitwiseOr,
            (Binary::Xor, _) => Spv::BitwiseXor,
            (Binary::Shl, _) => Spv::ShiftLeftLogical,
            (Binary::Shr, _) => by_sign(Spv::ShiftRightArithmetic, Spv::ShiftRightLogical),
            (Binary::MulHigh, _) => {
                return self.m.opencl(if ty.is_signed() { Std::s_mul_hi } else { Std::u_mul_hi }, result, args);
            }
            (Binary::Min | Binary::Max, _) => {
                let bool = self.m.scalar(Scalar::Bool);
                let (is_less, first) =
                    (self.m.op(comparison(Compare::Lt, ty), bool, args), usize::from(op == Binary::Max));
                return self.m.op(Spv::Select, result, &[is_less, args[first], args[1 - first]]);
            }
        };
        self.m.op(spv, result, args)
    }

    /// Any cast but that of a float to an integer.
    pub(super) fn convert(&mut self, value: Word, from: Scalar, to: Scalar) -> Word {
        let result = self.m.scalar(to);
        let spv = match (from, to.is_float()) {
            _ if self.m.scalar(from) == result => return value,
            (Scalar::Bool, is_float) => {
                let (one, zero) =
                    (self.m.constant(to, if is_float { to.float_bits(1.0) } else { 1 }), self.m.constant(to, 0));
                return self.m.op(Spv::Select, result, &[value, one, zero]);
            }
            (Scalar::F32 | Scalar::F64, _) => Spv::FConvert,
            (_, true) if from.is_signed() => Spv::ConvertSToF,
            (_, true) => Spv::ConvertUToF,
            (_, false) if from.is_signed() => Spv::SConvert,
            (_, false) => Spv::UConvert,
        };
        self.m.op(spv, result, &[value])
    }

    fn record(&mut self, words: &[Word]) {
        let pointer = self.m.pointer_to(StorageClass::CrossWorkgroup, Scalar::U64);
        let first = self.m.call(status::VALUES, pointer, &[]);
        for (k, &word) in (0..).zip(words) {
            let index = self.m.constant(Scalar::U64, k);
            let place = self.m.op(Spv::InBoundsPtrAccessChain, pointer, &[first, index]);
            self.m.effect(Spv::Store, [place, word].map(Operand::IdRef));
        }
    }

    fn assert_fail(&mut self, site: SiteId, ids: &[Word]) {
        let (Kind::Assert(expression, _), location) = (self.f[site].kind, self.f[site].location) else { return };
        let text = self.m.pointer_to(StorageClass::UniformConstant, Scalar::U8);
        let [expression, file, function] =
            [expression, location.file, location.function].map(|each| (self.m.string(each), text));
        let line = (self.m.constant(Scalar::U32, location.line.into()), self.m.scalar(Scalar::U32));
        let (void, id) = (self.m.b.type_void(), self.m.scalar(Scalar::U64));
        let args: Vec<_> =
            [expression, file, line, function].into_iter().chain(ids.iter().map(|&each| (each, id))).collect();
        self.m.call(&format!("{LIBRARY}assert_fail"), void, &args);
    }
}

fn comparison(op: Compare, ty: Scalar) -> Spv {
    match (op, ty.is_float(), ty.is_signed()) {
        (Compare::Eq, true, _) => Spv::FOrdEqual,
        (Compare::Ne, true, _) => Spv::FUnordNotEqual,
        (Compare::Lt, true, _) => Spv::FOrdLessThan,
        (Compare::Le, true, _) => Spv::FOrdLessThanEqual,
        (Compare::Eq, ..) => Spv::IEqual,
        (Compare::Ne, ..) => Spv::INotEqual,
        (Compare::Lt, _, true) => Spv::SLessThan,
        (Compare::Le, _, true) => Spv::SLessThanEqual,
        (Compare::Lt, ..) => Spv::ULessThan,
        (Compare::Le, ..) => Spv::ULessThanEqual,
    }
}
