//! What work-items do together: ids, barriers, shuffles and atomics.

use super::Call;
use crate::facts::Space;
use crate::failure::Site;
use crate::ir::{self, Atomic, Binary, Compare, Id, Op, Origin, Region, SiteId};
use crate::lower::place::Place;
use crate::lower::value::{Kind, Value};
use crate::lower::{Flow, Lowerer};
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    fn meeting_site(&mut self) -> SiteId {
        self.b.site(Site::meeting(self.location))
    }

    /// An item's position in its group, and the group's size, counted with the last axis fastest.
    fn flat_local(&mut self, axes: usize) -> (ir::Value, ir::Value) {
        let start = (self.b.usize(0), self.b.usize(1));
        (0..axes as u8).fold(start, |(index, len), axis| {
            let (id, size) = (self.b.id(Id::Local(axis)), self.b.id(Id::LocalSize(axis)));
            (self.b.mul_add(index, size, id), self.b.mul(len, size))
        })
    }

    pub(super) fn item_method(&mut self, axes: usize, call: &Call<'_>) -> Flow<Option<Value>> {
        Ok(Some(match (call.name, call.args) {
            ("global_id", []) => self.ids(axes, Id::Global),
            ("local_id", []) => self.ids(axes, Id::Local),
            ("group_id", []) => self.ids(axes, Id::Group),
            ("global_range", []) => self.ids(axes, Id::GlobalSize),
            ("local_range", []) => self.ids(axes, Id::LocalSize),
            ("group_range", []) => self.ids(axes, Id::GroupCount),
            ("local_index", []) => self.flat_local(axes).0.into(),
            ("local_len", []) => self.flat_local(axes).1.into(),
            ("sub_group", []) => Value::Node(Kind::SubGroup, Vec::new()),
            ("barrier", []) => {
                let site = self.meeting_site();
                self.b.emit(Op::Barrier(site), Scalar::Bool, &[]);
                Value::UNIT
            }
            ("__falx_exchange", [value, from]) => {
                let (ty, from) = (self.result_type(call.callee)?, self.scalar(from)?);
                self.exchange(axes, &ty, value, from)?
            }
            _ => return Ok(None),
        }))
    }

    /// The `value` of the item at position `from` in the group, passed through local memory leaf by leaf.
    fn exchange(&mut self, axes: usize, ty: &Type, value: &Value, from: ir::Value) -> Flow {
        let (index, len) = self.flat_local(axes);
        self.check_index(from, len)?;
        let (mut leaves, mut columns) = (Vec::new(), Vec::new());
        self.flatten(ty, Place::Temp(value.clone()), &mut leaves)?;
        for &leaf in &leaves {
            let stored = if self.b.ty(leaf).size() == 8 { Scalar::U64 } else { Scalar::U32 };
            let region = Region { space: Space::Local, element: Type::Scalar(stored), origin: Origin::Scratch };
            let is_free = |(memory, known): &(ir::Memory, &Region)| {
                known.origin == region.origin
                    && known.element == region.element
                    && !columns.contains(&(*memory, stored))
            };
            let free = self.b.f.all_memories().find(is_free).map(|(memory, _)| memory);
            let memory = free.unwrap_or_else(|| self.b.memory(region));
            let word = self.b.word(leaf);
            let word = self.b.convert(word, stored);
            self.b.store(memory, index, word);
            columns.push((memory, stored));
        }
        let site = self.meeting_site();
        self.b.emit(Op::Barrier(site), Scalar::Bool, &[]);
        for (leaf, (memory, stored)) in leaves.iter_mut().zip(columns) {
            let word = self.b.load(memory, stored, from);
            *leaf = self.b.unword(word, self.b.ty(*leaf));
        }
        self.b.emit(Op::Barrier(site), Scalar::Bool, &[]);
        self.assemble(ty, &mut leaves.into_iter())
    }

    /// The value at `place`, with each 32-bit word of each leaf replaced by what `change` makes of it.
    pub(super) fn map_words(&mut self, ty: &Type, place: Place, change: &Value) -> Flow {
        let (mut leaves, change) = (Vec::new(), self.spill(change.clone())?);
        self.flatten(ty, place, &mut leaves)?;
        for leaf in &mut leaves {
            let (ty, old, mut new) = (self.b.ty(*leaf), self.b.word(*leaf), self.b.usize(0));
            for shift in (0..8 * ty.size() as i128).step_by(32) {
                let word = self.b.binary_with(Binary::Shr, old, shift);
                let word = self.b.convert(word, Scalar::U32);
                let word = self.apply(&change, vec![word.into()]).and_then(|word| self.scalar(&word))?;
                let word = self.b.convert(word, Scalar::U64);
                let word = self.b.binary_with(Binary::Shl, word, shift);
                new = self.b.or(new, word);
            }
            *leaf = self.b.unword(new, ty);
        }
        // Storing an enum turns a word that is no variant into one that is.
        let value = self.assemble(ty, &mut leaves.into_iter()).and_then(|value| self.spill(value))?;
        self.load(&value)
    }

    pub(super) fn sub_group_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        let id = match (call.name, call.args) {
            ("id", []) => Id::SubGroup,
            ("count", []) => Id::SubGroupCount,
            ("size", []) => Id::SubGroupSize,
            ("lane", []) => Id::Lane,
            ("ballot", [condition]) => {
                let (condition, site) = (self.scalar(condition)?, self.meeting_site());
                return Ok(Some(self.b.emit(Op::Ballot(site), Scalar::U64, &[condition]).into()));
            }
            ("shuffle", [value, lane]) => {
                let (ty, lane, size) =
                    (self.result_type(call.callee)?, self.scalar(lane)?, self.b.id(Id::SubGroupSize));
                // A lane that does not exist stands for the caller, since a failure here would part the lanes.
                let (is_within, own) = (self.b.lt(lane, size), self.b.id(Id::Lane));
                let (lane, site, mut leaves) = (self.b.select(is_within, lane, own), self.meeting_site(), Vec::new());
                self.flatten(&ty, Place::Temp(value.clone()), &mut leaves)?;
                for leaf in &mut leaves {
                    *leaf = self.b.emit(Op::Shuffle(site), self.b.ty(*leaf), &[*leaf, lane]);
                }
                return self.assemble(&ty, &mut leaves.into_iter()).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(self.b.id(id).into()))
    }

    pub(super) fn atomic_method(&mut self, call: &Call<'_>) -> Flow<Option<Value>> {
        let op = match call.name {
            "load" => Atomic::Load,
            "store" | "swap" => Atomic::Swap,
            "compare_exchange" => Atomic::CompareSwap,
            "fetch_add" => Atomic::Apply(Binary::Add),
            "fetch_sub" => Atomic::Apply(Binary::Sub),
            "fetch_and" => Atomic::Apply(Binary::And),
            "fetch_or" => Atomic::Apply(Binary::Or),
            "fetch_xor" => Atomic::Apply(Binary::Xor),
            "fetch_min" => Atomic::Apply(Binary::Min),
            "fetch_max" => Atomic::Apply(Binary::Max),
            _ => return Ok(None),
        };
        let Some(operands) = self.scalar_args(call)? else { return Ok(None) };
        let element = self.field(&call.this, 0, 0).and_then(|reference| self.settle(reference))?;
        let old = self.atomic(op, element, &operands)?;
        Ok(Some(match (call.name, &operands[..]) {
            ("store", _) => Value::UNIT,
            ("compare_exchange", &[expected, _]) => {
                let is_swapped = self.scalar(&old).map(|old| self.b.compare(Compare::Eq, old, expected))?;
                self.variant_if(is_swapped, Value::ok(old.clone()), Value::err(old))
            }
            _ => old,
        }))
    }

    fn atomic(&mut self, op: Atomic, element: Place, operands: &[ir::Value]) -> Flow {
        match element {
            Place::Choice(selector, options) => self.each(selector, options, |cx, each| cx.atomic(op, each, operands)),
            Place::Memory(ref layout @ crate::lower::place::Layout { ty: Type::Scalar(ty), .. }, index) => {
                let args = [&[self.scalar_index(layout, index, ty)], operands].concat();
                Ok(self.b.emit(Op::Atomic(op, layout.memory), ty, &args).into())
            }
            _ => Err(self.bug("an atomic is not in memory")),
        }
    }
}
