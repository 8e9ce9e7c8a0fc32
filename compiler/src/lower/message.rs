//! Checks, asserts, panics and printing: each is a site, and the words that its message needs.

use super::place::{Form, Place};
use super::value::{Kind, Value};
use super::{Flow, Lowerer, Stop};
use crate::facts::{Fact, Space};
use crate::failure::{self, Formatter, HEADER_WORDS, Piece, RECORD_WORDS, Site};
use crate::ir::{self, Atomic, Binary, Compare, Op, Origin, Region, SiteId};
use crate::syntax::{Assert, Format, Operator, Stream, Test};
use crate::types::{Scalar, Type};

/// The words in the buffer that one launch prints to.
pub const LOG_WORDS: usize = 1 << 20;

/// A message being put together.
#[derive(Default)]
pub(super) struct Message {
    pieces: Vec<Piece>,
    texts: Vec<&'static str>,
    words: Vec<ir::Value>,
}

impl Message {
    pub(super) fn text(&mut self, text: &'static str) {
        if !text.is_empty() {
            self.pieces.push(Piece::Text(text));
        }
    }
}

impl Lowerer<'_> {
    pub(super) fn site(&mut self, kind: failure::Kind, message: &Message) -> SiteId {
        let (location, words) = (self.location, message.words.len());
        self.b.site(Site { kind, location, message: message.pieces.clone(), texts: message.texts.clone(), words })
    }

    /// Fails unless `holds`. Each `{}` in `template` is one of `numbers`.
    pub(super) fn check(
        &mut self,
        holds: ir::Value,
        kind: failure::Kind,
        template: &'static str,
        numbers: &[ir::Value],
    ) -> Flow<()> {
        if self.b.f.constant(holds) == Some(1) {
            return Ok(());
        }
        let (mut message, mut numbers) = (Message::default(), numbers.iter());
        for text in template.split("{}") {
            message.text(text);
            if let Some(&number) = numbers.next() {
                message.pieces.push(Piece::Number(self.b.ty(number)));
                message.words.push(self.b.word(number));
            }
        }
        self.check_with(holds, kind, message)
    }

    fn check_with(&mut self, holds: ir::Value, kind: failure::Kind, message: Message) -> Flow<()> {
        let (count, room) = (message.words.len(), RECORD_WORDS - HEADER_WORDS);
        if count > room {
            return Err(self.refuse(format!("this message holds {count} numbers, and a failure has room for {room}")));
        }
        let site = self.site(kind, &message);
        let args: Vec<_> = std::iter::once(holds).chain(message.words).collect();
        self.b.emit(Op::Check(site), Scalar::Bool, &args);
        if self.b.f.constant(holds) == Some(0) { Err(Stop::Diverged) } else { Ok(()) }
    }

    pub(super) fn fail<T>(&mut self, kind: failure::Kind, message: Message) -> Flow<T> {
        let never = self.b.bool(false);
        self.check_with(never, kind, message)?;
        Err(Stop::Diverged)
    }

    pub(super) fn add_str(&mut self, message: &mut Message, text: &Value) -> Flow<()> {
        message.pieces.push(Piece::Str);
        self.add_leaves(message, Place::Temp(text.clone()), None)
    }

    /// Adds `values`, as `formatter` prints them.
    pub(super) fn add_formatted(&mut self, message: &mut Message, formatter: Formatter, values: &[Value]) -> Flow<()> {
        message.pieces.push(Piece::Format(formatter));
        for (value, ty) in values.iter().zip((formatter.types)()) {
            self.add_leaves(message, Place::Temp(value.clone()), ty.as_ref())?;
        }
        Ok(())
    }

    /// Adds the words of a value of type `ty`, or with no type, of a string.
    fn add_leaves(&mut self, message: &mut Message, place: Place, ty: Option<&Type>) -> Flow<()> {
        let (place, mut leaves) = (self.settle(place)?, Vec::new());
        match ty {
            Some(Type::Record(excerpt)) if matches!(self.form(&place)?, Form::Slice | Form::Array(_)) => {
                self.flatten_excerpt(&excerpt.variants[0][1].ty, &place, &mut leaves)?;
            }
            Some(ty) => self.flatten(ty, place, &mut leaves)?,
            None => {
                let text = self.load(&place)?;
                let number = self.number_text(message, text)?;
                leaves.push(self.scalar(&number)?);
            }
        }
        message.words.extend(leaves.into_iter().map(|leaf| self.b.word(leaf)));
        Ok(())
    }

    /// A slice is printed from its length and as many elements as the array `first` holds.
    fn flatten_excerpt(&mut self, first: &Type, slice: &Place, leaves: &mut Vec<ir::Value>) -> Flow<()> {
        let Type::Array(element, count) = first else { return Err(self.bug("a slice is printed as another type")) };
        let len = self.len(slice)?;
        leaves.push(len);
        for k in 0..*count {
            let (k, mut zeros) = (self.b.usize(k), Vec::new());
            zeros.extend(element.leaves().into_iter().map(|ty| self.b.constant(ty, 0)));
            let is_there = self.b.lt(k, len);
            let load = |cx: &mut Self| {
                cx.whole_slice(slice).and_then(|all| cx.element(&all, k)).and_then(|each| cx.load(&each))
            };
            let value = self.branch(is_there, load, |cx| cx.assemble(element, &mut zeros.into_iter()))?;
            self.flatten(element, Place::Temp(value), leaves)?;
        }
        Ok(())
    }

    fn number_text(&mut self, message: &mut Message, text: Value) -> Flow {
        if let Value::Choice(selector, options) = text {
            return self.each(selector, options, |cx, option| cx.number_text(message, option));
        }
        let Form::Node(Kind::Text(text)) = self.form_of(&text)? else { return Err(self.bug("a string was expected")) };
        message.texts.push(text);
        Ok(self.b.usize(message.texts.len() - 1).into())
    }

    fn add_format(&mut self, message: &mut Message, format: &'static Format) -> Flow<()> {
        let values = self.exprs(format.args)?;
        let formatter = self.formatter(format)?;
        self.add_formatted(message, formatter, &values)
    }

    fn formatter(&mut self, format: &Format) -> Flow<Formatter> {
        self.fact(format.formatter, |fact| if let Fact::Formatter(formatter) = fact { Some(*formatter) } else { None })
    }

    pub(super) fn assert(&mut self, assert: &'static Assert) -> Flow {
        if assert.debug_only && !self.checks_overflow() {
            return Ok(Value::UNIT);
        }
        let (holds, sides) = match assert.test {
            Test::Holds(ref test) => (self.scalar_expr(test)?, None),
            Test::Compare(op, slot, ref sides) => {
                let values = self.exprs(sides.args)?;
                let holds = self.operator(op, values[0].clone(), values[1].clone(), slot)?;
                (self.scalar(&holds)?, Some((op, self.formatter(sides)?, values)))
            }
        };
        let fails = self.b.not(holds);
        self.when(fails, |cx| {
            let mut message = Message::default();
            if let Some((op, ..)) = sides {
                let is_eq = op == Operator::Eq;
                message.text(if is_eq {
                    "assertion `left == right` failed"
                } else {
                    "assertion `left != right` failed"
                });
                message.text(if assert.message.is_some() { ": " } else { "" });
            }
            assert.message.iter().try_for_each(|format| cx.add_format(&mut message, format))?;
            if let Some((_, formatter, values)) = &sides {
                cx.add_formatted(&mut message, *formatter, values)?;
            }
            cx.fail(failure::Kind::Assert(assert.text, assert.column), message)
        })?;
        Ok(Value::UNIT)
    }

    pub(super) fn panic(&mut self, opening: &'static str, format: Option<&'static Format>) -> Flow {
        let mut message = Message::default();
        message.text(opening);
        format.into_iter().try_for_each(|format| self.add_format(&mut message, format))?;
        self.fail(failure::Kind::Panic, message)
    }

    /// Appends an entry to the log, as [`Sites::printed`](failure::Sites::printed) reads it.
    pub(super) fn print(&mut self, stream: Stream, format: &'static Format) -> Flow {
        let mut message = Message::default();
        self.add_format(&mut message, format)?;
        let site = self.site(failure::Kind::Print(stream), &message);
        let known = self.b.f.all_memories().find(|(_, region)| region.origin == Origin::Log).map(|(log, _)| log);
        let region = Region { space: Space::Global, element: Type::Scalar(Scalar::U64), origin: Origin::Log };
        let log = known.unwrap_or_else(|| self.b.memory(region));
        let b = &mut self.b;
        let (zero, size) = (b.usize(0), b.constant(Scalar::U32, message.words.len() as u64 + 1));
        // Once the log is full the count stays put, so that it cannot wrap round.
        let used = b.emit(Op::Atomic(Atomic::Load, log), Scalar::U32, &[zero]);
        let has_room = b.compare_with(Compare::Lt, used, LOG_WORDS as i128);
        b.when(has_room, |b| {
            let used = b.emit(Op::Atomic(Atomic::Apply(Binary::Add), log), Scalar::U32, &[zero, size]);
            let used = b.convert(used, Scalar::U64);
            let fits = b.compare_with(Compare::Lt, used, (LOG_WORDS - 1 - message.words.len()) as i128);
            b.when(fits, |b| {
                let number = b.usize(site.index() + 1);
                for (k, word) in (1..).zip(std::iter::once(number).chain(message.words)) {
                    let index = b.binary_with(Binary::Add, used, k);
                    b.store(log, index, word);
                }
            });
        });
        Ok(Value::UNIT)
    }
}
