//! Turns checks into branches to one epilogue, which reports the failure.
//!
//! ```text
//! check c, words; …   →   block end { if !c { site = n; keep words; break end }; … }
//!                         if site != 0 && claim { record site, ids, words; if n is an assert { assert_fail } }
//! ```
//!
//! A kernel whose items meet cannot be left by one of them; [`converge`] and [`resume`] handle those.

use super::{converge, resume};
use crate::failure::Kind;
use crate::ir::rewrite::{Copier, Item, blank};
use crate::ir::{Builder, Compare, Function, Id, Op, SiteId, Stmt, Value, Var};
use crate::target::Target;
use crate::types::Scalar;

/// The words that every failure sets: three ids, an index and a length. They need no first value, which a GPU would keep
/// in registers all through the kernel.
const USUAL_WORDS: usize = 5;

/// What a failed item remembers until the epilogue.
pub(super) struct Pending {
    /// The site's number plus one; zero while the item has not failed.
    site: Var,
    /// The three global ids, and the words of the message.
    words: Vec<Var>,
    used: Vec<SiteId>,
}

impl Pending {
    pub(super) fn note(&mut self, b: &mut Builder, site: SiteId, words: &[Value]) {
        let number = b.constant(Scalar::U32, site.index() as u64 + 1);
        b.set(self.site, number);
        self.words.extend((self.words.len()..words.len()).map(|_| b.var(Scalar::U64)));
        let zeros = vec![b.usize(0); USUAL_WORDS.saturating_sub(words.len())];
        self.words.iter().zip(words.iter().chain(&zeros)).for_each(|(&var, &word)| b.set(var, word));
        if !self.used.contains(&site) {
            self.used.push(site);
        }
    }

    fn epilogue(&self, b: &mut Builder, axes: usize) {
        let number = b.get(self.site);
        let has_failed = b.compare_with(Compare::Ne, number, 0);
        b.when(has_failed, |b| {
            let is_first = b.emit(Op::Claim, Scalar::Bool, &[]);
            b.when(is_first, |b| {
                let (site, one) = (b.convert(number, Scalar::U64), b.usize(1));
                let site = b.sub(site, one);
                let words: Vec<_> = self.words.iter().map(|&var| b.get(var)).collect();
                let ids = [&words[..3], &user_ids(b, axes, Id::Local)].concat();
                b.emit(Op::Record, Scalar::Bool, &[&[site], &ids[..], &words[3..]].concat());
                for &each in &self.used {
                    if let Kind::Assert(..) = b.f[each].kind {
                        let is_this = b.compare_with(Compare::Eq, site, each.index() as i128);
                        b.when(is_this, |b| _ = b.emit(Op::AssertFail(each), Scalar::Bool, &ids));
                    }
                }
            });
        });
    }
}

/// The device's ids in the user's order, padded with zeros.
pub(super) fn user_ids(b: &mut Builder, axes: usize, id: fn(u8) -> Id) -> [Value; 3] {
    std::array::from_fn(|axis| if axis < axes { b.id(id((axes - 1 - axis) as u8)) } else { b.usize(0) })
}

pub(super) fn report(f: Function, axes: usize, target: &Target) -> Function {
    let mut b = blank(&f);
    let mut copier = Copier::new(&f, &mut b);
    let words: Vec<_> = (0..USUAL_WORDS).map(|_| b.var(Scalar::U64)).collect();
    b.f.unset.clone_from(&words);
    let mut pending = Pending { site: b.var(Scalar::U32), words, used: Vec::new() };
    let end = b.label();
    let body = b.nested(|b| {
        if target.needs_plain_barriers && f.uses(|op| matches!(op, Op::Barrier(_))) && !resume::is_plain(&f) {
            return resume::resume(&mut copier, b, &mut pending, axes);
        } else if f.uses(|op| matches!(op, Op::Barrier(_) | Op::Shuffle(_) | Op::Ballot(_))) {
            return converge::converge(&mut copier, b, &mut pending, axes);
        }
        let mut rule = |b: &mut Builder, item: Item| {
            let Op::Check(site) = item.op else { return item.keep(b) };
            let fails = b.not(item.args[0]);
            b.when(fails, |b| {
                pending.note(b, site, &item.args[1..]);
                b.push(Stmt::Break(end));
            });
            fails
        };
        copier.run(&mut rule, b);
    });
    b.push(Stmt::Block(end, body));
    if !pending.used.is_empty() {
        pending.epilogue(&mut b, axes);
    }
    // Where PoCL has a second way to the end, as the entry guard is, it sends all items down item 0's last branches.
    let barrier = f.instructions().map(|(_, each)| each.op).find(|op| matches!(op, Op::Barrier(_)));
    if let Some(barrier) = barrier.filter(|_| target.needs_plain_barriers) {
        b.emit(barrier, Scalar::Bool, &[]);
    }
    b.finish()
}
