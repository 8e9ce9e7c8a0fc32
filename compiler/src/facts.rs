//! What rustc inferred about one instance of a function, and what a kernel captures.

use std::any::TypeId;

use crate::failure::Formatter;
use crate::syntax;
use crate::types::{Nominal, Scalar, Type};

/// Gives a function with its generic arguments filled in.
pub type Describe = fn() -> Instance;

/// A function with its generic arguments filled in.
#[derive(Debug)]
pub struct Instance {
    /// The function's path; for a kernel, that of the function around it.
    pub name: &'static str,
    /// The syntax tree.
    pub syntax: &'static syntax::Function,
    /// One fact for each slot of the tree.
    pub facts: Vec<Fact>,
}

/// The content of a slot.
#[derive(Debug)]
pub enum Fact {
    /// The type of a literal or cast.
    Scalar(Scalar),
    /// The length of `[x; N]`.
    Length(usize),
    /// The type of a struct literal or variant.
    Nominal(Nominal),
    /// The value of a path.
    Constant(Constant),
    /// The marked impl of an operator, if rustc could tell it.
    Overload(Option<Describe>),
    /// What a call refers to.
    Callee(Callee),
    /// A format string.
    Formatter(Formatter),
    /// A type, as `type_name` tells it. Unlike a bound, that sees through type parameters.
    TypeName(&'static str),
    /// What `?` does to an error, if it changes its type.
    Conversion(Option<Callee>),
}

/// The value of a path.
#[derive(Debug)]
pub enum Constant {
    /// Plain data and its leaves.
    Data(Type, Vec<u64>),
    /// A reference to a constant.
    Reference(Box<Constant>),
    /// A string.
    Text(&'static str),
    /// A unit struct, or a unit variant by its position.
    Unit(Nominal, usize),
    /// A function.
    Function(FunctionItem),
    /// A value of the named type, which a device cannot hold.
    Unsupported(&'static str),
}

/// A function used as a value.
#[derive(Clone, Copy, Debug)]
pub struct FunctionItem {
    /// Its path, as `type_name` tells it.
    pub path: &'static str,
    /// Its body, if it is a device function.
    pub describe: Option<Describe>,
}

impl PartialEq for FunctionItem {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
    }
}

/// What a call refers to.
#[derive(Debug, Default)]
pub struct Callee {
    /// The device function of that name.
    pub marked: Option<Describe>,
    /// For a call through a path, the function that rustc chose.
    pub path: Option<&'static str>,
    /// The receiver is known to be one of std's types, whose own methods come before those of traits.
    pub std_receiver: bool,
    /// The unmarked methods that may hide a trait's. Generic code calls the trait's, and so has none.
    pub unmarked: &'static [&'static str],
    /// The result's type, for the functions that need it.
    pub result: Option<Type>,
    /// Prints the error of a `Result` that is unwrapped.
    pub error: Option<Formatter>,
}

/// Names a type for finding trait impls. References are not part of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TypeKey {
    /// A scalar.
    Scalar(Scalar),
    /// A struct or enum.
    Nominal(TypeId),
    /// Anything else.
    Other,
}

/// A marked impl of one method of a std trait.
#[derive(Debug)]
pub struct Overload {
    /// The method's name.
    pub method: &'static str,
    /// The type that it is implemented for.
    pub on: TypeKey,
    /// The trait's type argument.
    pub with: TypeKey,
    /// The body.
    pub describe: Describe,
}

/// The memory that a capture stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// A buffer.
    Global,
    /// Memory that the items of one work-group share.
    Local,
}

/// One captured variable. Captures take the function's memories and parameters in order.
#[derive(Debug)]
pub enum Capture {
    /// Plain data: a parameter for each leaf.
    Value(Type),
    /// Plain data: a buffer with one element.
    Table(Type),
    /// A reference to plain data.
    Reference(Box<Capture>),
    /// A memory, and a parameter for its length.
    Slice(Space, Type),
    /// The same, where the program has promised to write each element before it reads it, and without races.
    Promised(Space, Type),
    /// A buffer with this many axes: as a slice, then each axis' length, then the stride of each but the last.
    Grid(Type, usize),
    /// A buffer of leaves, one to a word.
    Reduced(Type),
    /// Another kernel.
    Kernel(Box<Kernel>),
    /// A function.
    Function(FunctionItem),
}

/// A closure given to `kernel!`.
#[derive(Debug)]
pub struct Kernel {
    /// The body.
    pub instance: Instance,
    /// What it captures.
    pub captures: Vec<Capture>,
    /// Whether float operations may be contracted, reordered and approximated.
    pub fast_math: bool,
}
