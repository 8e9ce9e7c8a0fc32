//! Recognises `for k in a..b`.

use crate::ir::{Binary, Compare, Function, Label, Op, Stmt, Unary, Value, Var};

/// A loop whose unsigned counter goes up by one in each round, and that nothing but its bound ends.
pub(crate) struct Counted<'a> {
    pub counter: Var,
    /// The counter's value in a round.
    pub k: Value,
    /// The bound, which is defined outside the loop.
    pub end: Value,
    /// What follows the test.
    pub round: &'a [Stmt],
}

impl<'a> Counted<'a> {
    pub(crate) fn of(f: &Function, label: Label, body: &'a [Stmt]) -> Option<Self> {
        let [Stmt::Do(k), Stmt::Do(is_due), Stmt::Do(not), Stmt::If(condition, then, otherwise), round @ ..] = body
        else {
            return None;
        };
        let (Op::Get(counter), Op::Compare(Compare::Lt), &[left, end]) =
            (f[*k].op, f[*is_due].op, &f[*is_due].args[..])
        else {
            return None;
        };
        let is_test = (left, f[*not].op, &f[*not].args[..], not)
            == (*k, Op::Unary(Unary::Not), &[*is_due][..], condition)
            && matches!(then[..], [Stmt::Break(target)] if target == label)
            && otherwise.is_empty();
        let is_step = |stmt: &Stmt| {
            let Stmt::Do(set) = *stmt else { return false };
            let (Op::Set(var), &[next]) = (f[set].op, &f[set].args[..]) else { return false };
            var == counter
                && f[next].op == Op::Binary(Binary::Add)
                && f[next].args[0] == *k
                && f.constant(f[next].args[1]) == Some(1)
        };
        let mut has_jump = false;
        round.iter().for_each(|stmt| stmt.walk(&mut |stmt| has_jump |= matches!(stmt, Stmt::Break(_))));
        let steps_once =
            round.iter().any(is_step) && f.within(round).filter(|(_, each)| each.op == Op::Set(counter)).count() == 1;
        let is_plain = end != *k && f[*k].args.is_empty() && !f[*k].ty.is_signed() && !has_jump;
        (is_test && steps_once && is_plain).then_some(Self { counter, k: *k, end, round })
    }

    /// Whether a value is the counter, in its own type or as an index.
    pub(crate) fn is_counter(&self, f: &Function, value: Value) -> bool {
        value == self.k || f[value].op == Op::Convert && f[value].args[0] == self.k && f[value].ty.size() == 8
    }
}
