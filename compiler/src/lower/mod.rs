//! Lowers typed syntax to IR by interpreting it.
//!
//! Every call is inlined, and a [`Value`] carries its own shape: a struct is a list of values, a reference is a
//! [`Place`], a closure is its syntax and captures. So no type checker is needed. Rustc has checked the program, and
//! the few types that cannot be read off a value are [`Fact`]s.

mod call;
mod capture;
mod cell;
mod control;
mod expr;
mod index;
mod library;
mod message;
mod operator;
mod path;
mod pattern;
mod place;
mod value;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use self::cell::Cells;
use self::control::{Join, JoinId};
pub use self::message::LOG_WORDS;
use self::place::Place;
use self::value::Value;
use crate::error::Error;
use crate::facts::{Describe, Fact, Instance, Kernel, Overload};
use crate::failure::Location;
use crate::ir::{self, Builder, Function, Id, Op};
use crate::syntax::{Label, Local, Slot};
use crate::types::{Scalar, Type};

/// What a kernel's closure is called with.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A `usize`.
    Index,
    /// A `[usize; N]`.
    Indices(usize),
    /// An `NdItem<N>`.
    Item(usize),
    /// Two values to combine.
    Pair(Type),
}

/// Why no value comes out of an expression.
enum Stop {
    /// Control does not get past it.
    Diverged,
    Error(Box<Error>),
}

type Flow<T = Value> = Result<T, Stop>;

/// One inlined call.
struct Frame {
    instance: Rc<Instance>,
    code: &'static crate::syntax::Closure,
    locals: FxHashMap<Local, Place>,
    /// Where `break` and `continue` go.
    labels: FxHashMap<Label, (JoinId, Option<JoinId>)>,
    exit: JoinId,
    tracks_caller: bool,
}

struct Lowerer<'a> {
    b: Builder,
    cells: Cells,
    joins: Vec<Join>,
    frames: Vec<Frame>,
    location: Location,
    choices: pattern::Choices,
    overloads: &'a [Overload],
    instances: FxHashMap<usize, Rc<Instance>>,
    /// Constants by their function and slot, so that a table exists once.
    tables: FxHashMap<(*const Instance, Slot), Value>,
}

/// The IR of `kernel` called with `argument`. Its results are the leaves of a `result`.
pub(crate) fn lower(
    kernel: Kernel,
    argument: &Argument,
    result: Option<&Type>,
    overloads: &[Overload],
) -> Result<Function, Error> {
    let syntax = kernel.instance.syntax;
    let location = Location { file: syntax.file, line: syntax.line, function: kernel.instance.name };
    let mut cx = Lowerer {
        b: Builder::new(Function { fast_math: kernel.fast_math, ..Function::new(location) }),
        cells: Cells::default(),
        joins: Vec::new(),
        frames: Vec::new(),
        location,
        choices: Vec::new(),
        overloads,
        instances: FxHashMap::default(),
        tables: FxHashMap::default(),
    };
    let results = match cx.kernel(kernel, argument, result) {
        Ok(results) => results,
        Err(Stop::Diverged) => result.iter().flat_map(|ty| ty.leaves()).map(|ty| cx.b.constant(ty, 0)).collect(),
        Err(Stop::Error(error)) => return Err(*error),
    };
    Ok(Function { results, ..cx.b.finish() })
}

impl Lowerer<'_> {
    fn kernel(&mut self, kernel: Kernel, argument: &Argument, result: Option<&Type>) -> Flow<Vec<ir::Value>> {
        let closure = self.bind_kernel(kernel)?;
        let argument = match *argument {
            Argument::Index => self.b.id(Id::Global(0)).into(),
            Argument::Indices(axes) => self.ids(axes, Id::Global),
            Argument::Item(axes) => Value::Node(value::Kind::Item(axes), Vec::new()),
            Argument::Pair(ref ty) => {
                let leaves = ty.leaves().repeat(2).into_iter().zip(0..);
                let leaves: Vec<_> = leaves.map(|(ty, k)| self.b.emit(Op::Input(k), ty, &[])).collect();
                let mut leaves = leaves.into_iter();
                Value::tuple([self.assemble(ty, &mut leaves)?, self.assemble(ty, &mut leaves)?])
            }
        };
        let value = self.call_kernel(closure, argument)?;
        let mut leaves = Vec::new();
        if let Some(ty) = result {
            self.flatten(ty, Place::Temp(value), &mut leaves)?;
        }
        Ok(leaves)
    }

    fn ids(&mut self, axes: usize, id: fn(u8) -> Id) -> Value {
        Value::Node(value::Kind::Array, (0..axes as u8).map(|axis| self.b.id(id(axis)).into()).collect())
    }

    fn frame(&mut self) -> &mut Frame {
        let last = self.frames.len() - 1;
        &mut self.frames[last]
    }

    fn instance(&mut self, describe: Describe) -> Rc<Instance> {
        self.instances.entry(describe as usize).or_insert_with(|| Rc::new(describe())).clone()
    }

    fn checks_overflow(&mut self) -> bool {
        self.frame().instance.syntax.debug_assertions
    }

    /// Reads a slot of the current function with `read`, which knows what kind of fact it must hold.
    fn fact<T>(&mut self, slot: Slot, read: impl FnOnce(&Fact) -> Option<T>) -> Flow<T> {
        let found = self.frame().instance.facts.get(slot).and_then(read);
        found.ok_or_else(|| self.bug("a slot holds the wrong kind of fact"))
    }

    fn scalar_fact(&mut self, slot: Slot) -> Flow<Scalar> {
        self.fact(slot, |fact| if let Fact::Scalar(ty) = fact { Some(*ty) } else { None })
    }

    fn refuse(&self, reason: impl Into<String>) -> Stop {
        Stop::Error(Box::new(Error::Refused { location: self.location, reason: reason.into() }))
    }

    fn bug(&self, what: &str) -> Stop {
        Stop::Error(Box::new(Error::Internal(format!("{}: {what}", self.location))))
    }
}
