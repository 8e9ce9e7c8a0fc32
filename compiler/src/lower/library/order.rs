//! Sorting and searching slices.

use super::Call;
use super::compare::{EQUAL, GREATER};
use crate::ir::{self, Binary, Compare};
use crate::lower::place::Place;
use crate::lower::value::Value;
use crate::lower::{Flow, Lowerer};

impl Lowerer<'_> {
    pub(super) fn order_method(&mut self, slice: &Place, len: ir::Value, call: &Call<'_>) -> Flow<Option<Value>> {
        let name = call.name.replace("_unstable", "");
        let closure = call.args.last().map(|last| self.spill(last.clone())).transpose()?;
        match (name.as_str(), call.args, &closure) {
            ("partition_point", [_], Some(f)) => self.partition_point(slice, len, |cx, x| cx.ask(f, x)).map(Into::into),
            ("binary_search", [wanted], _) => self.binary_search(slice, len, |cx, x| cx.total_order(&x, wanted)),
            ("binary_search_by", [_], Some(f)) => self.binary_search(slice, len, |cx, x| cx.apply(f, vec![x])),
            ("sort", [], _) => self.sort(slice, len, |cx, a, b| cx.total_order(&a, &b)),
            ("sort_by", [_], Some(f)) => self.sort(slice, len, |cx, a, b| cx.apply(f, vec![a, b])),
            ("sort_by_key", [_], Some(key)) => self.sort(slice, len, |cx, a, b| {
                let (a, b) = (cx.apply(key, vec![a])?, cx.apply(key, vec![b])?);
                cx.total_order(&a, &b)
            }),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// An insertion sort, which is stable and suits the few elements that one work-item has.
    fn sort(&mut self, slice: &Place, len: ir::Value, order: impl Fn(&mut Self, Value, Value) -> Flow) -> Flow {
        let slice = self.whole_slice(slice)?;
        self.counted(len, |cx, end| {
            cx.labelled(|cx, placed| {
                cx.counted(end, |cx, step| {
                    let later = cx.b.sub(end, step);
                    let earlier = cx.b.binary_with(Binary::Sub, later, 1);
                    let (a, b) = (cx.element(&slice, earlier)?, cx.element(&slice, later)?);
                    let order = order(cx, Value::reference(a.clone()), Value::reference(b.clone()))?;
                    let is_inverted = cx.is_order(&Place::Temp(order), &[GREATER])?;
                    cx.jump_unless(is_inverted, placed)?;
                    cx.swap(&a, &b)
                })?;
                Ok(Value::UNIT)
            })
            .map(drop)
        })?;
        Ok(Value::UNIT)
    }

    /// Of several equal elements it finds the last, as std does.
    fn binary_search(&mut self, slice: &Place, len: ir::Value, order: impl Fn(&mut Self, Value) -> Flow) -> Flow {
        let is = |cx: &mut Self, x, k| order(cx, x).and_then(|order| cx.is_order(&Place::Temp(order), &[k]));
        let end = self.partition_point(slice, len, |cx, x| is(cx, x, GREATER).map(|is_after| cx.b.not(is_after)))?;
        let (has_any, last) = (self.b.compare_with(Compare::Ne, end, 0), self.b.binary_with(Binary::Sub, end, 1));
        let is_found =
            self.and_then(has_any, |cx| cx.element(slice, last).and_then(|x| is(cx, Value::reference(x), EQUAL)))?;
        Ok(self.variant_if(is_found, Value::ok(last), Value::err(end)))
    }

    /// Searches as std does, so that the two agree even where the slice is not partitioned.
    fn partition_point(
        &mut self,
        slice: &Place,
        len: ir::Value,
        predicate: impl Fn(&mut Self, Value) -> Flow<ir::Value>,
    ) -> Flow<ir::Value> {
        let (slice, zero) = (self.whole_slice(slice)?, self.b.usize(0));
        let (base, size) = (self.b.var_from(zero), self.b.var_from(len));
        let has_any = self.b.lt(zero, len);
        let search = |cx: &mut Self, done| {
            let (start, count) = (cx.b.get(base), cx.b.get(size));
            let half = cx.b.binary_with(Binary::Shr, count, 1);
            let middle = cx.b.add(start, half);
            let element = cx.element(&slice, middle)?;
            let is_before = predicate(cx, Value::reference(element))?;
            let is_last = cx.b.compare(Compare::Eq, half, zero);
            let after = cx.b.binary_with(Binary::Add, start, 1);
            let next = cx.b.select(is_last, after, middle);
            let (start, count) = (cx.b.select(is_before, next, start), cx.b.sub(count, half));
            cx.b.set(base, start);
            cx.b.set(size, count);
            cx.jump_if(is_last, done, Value::UNIT)
        };
        self.when(has_any, |cx| cx.looping(search).map(drop))?;
        Ok(self.b.get(base))
    }
}
