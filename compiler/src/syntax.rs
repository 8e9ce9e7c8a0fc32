//! The syntax tree that the macros write as a constant.
//!
//! It holds no types. What only rustc knows is a numbered [`Slot`], filled by a [`Fact`](crate::facts::Fact) for each
//! instance of the function.
#![allow(missing_docs)]

/// The position of a fact.
pub type Slot = usize;
/// A variable, numbered within its function.
pub type Local = usize;
/// A loop or labelled block, numbered within its function.
pub type Label = usize;

type Child = &'static Expr;
type List<T> = &'static [T];

/// A device function or the body of a kernel.
#[derive(Debug)]
pub struct Function {
    pub file: &'static str,
    pub line: u32,
    /// Failures inside name the caller's line, as `#[track_caller]` asks.
    pub tracks_caller: bool,
    /// Whether overflow checks and `debug_assert!` are on in the function's crate.
    pub debug_assertions: bool,
    pub receiver: Option<Receiver>,
    pub code: Closure,
}

/// How a method takes `self`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Receiver {
    Value,
    Shared,
    Mutable,
}

#[derive(Debug)]
pub struct Closure {
    /// The outer variables that the body names. Those of a kernel are its captures, in order.
    pub captures: List<Local>,
    pub by_move: bool,
    pub params: List<Pat>,
    pub body: Expr,
}

#[derive(Debug)]
pub enum Expr {
    /// An expression that starts on another line than its parent.
    At(u32, Child),
    /// An expression from another file than its parent, as a macro's argument can be.
    In(&'static str, Child),
    Int(u64, Literal),
    Float(&'static str, Literal),
    Bool(bool),
    Text(&'static str),
    Local(Local),
    /// A constant, static, unit variant or function that a path names.
    Constant(Slot),
    None,
    Tuple(List<Expr>),
    Array(List<Expr>),
    Repeat(Child, Slot),
    /// A struct or variant: its type, its name, the fields given, and `..rest`.
    Construct(Slot, &'static str, List<(&'static str, Expr)>, Option<Child>),
    Range(Option<Child>, Option<Child>, Limit),
    Field(Child, &'static str),
    /// The slots hold the impls of `Index` and `IndexMut`.
    Index(Child, Child, Option<[Slot; 2]>),
    /// `*operand`, and the operand's type.
    Deref(Child, Slot),
    Borrow(Child),
    BorrowMut(Child),

    Cast(Child, Slot),
    Neg(Child, Option<Slot>),
    Not(Child, Option<Slot>),
    Binary(Operator, Child, Child, Option<Slot>),
    And(Child, Child),
    Or(Child, Child),
    Assign(Child, Child),
    AssignWith(Operator, Child, Child, Option<Slot>),
    /// `_` on the left of an assignment.
    Discard,
    Block(List<Stmt>, Option<Child>),
    Labelled(Label, Child),
    If(Child, Child, Option<Child>),
    /// `let` in a condition.
    Let(&'static Pat, Child),
    Match(Child, List<Arm>),
    Loop(Label, Child),
    While(Label, Child, Child),
    For(Label, &'static Pat, Child, Child),
    Break(Label, Option<Child>),
    Continue(Label),
    Return(Option<Child>),
    /// `operand?`, and the conversion of its error.
    Try(Child, Slot),
    Closure(&'static Closure),
    /// A call of a closure or function value.
    Apply(Child, List<Expr>),
    /// A call through a path.
    Call(Slot, List<Expr>),
    /// A method call; the receiver is the first argument.
    Method(&'static str, Slot, List<Expr>),
    /// A function of the math library, by its C name.
    Import(&'static str, List<Expr>),
    Assert(&'static Assert),
    /// `panic!` and its kin: the text that the macro puts first, and the message.
    Panic(&'static str, Option<Format>),
    Print(Stream, Format),
}

/// Where a literal's type comes from.
#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Inferred(Slot),
    /// It stands directly under a cast to this type, which it takes if it can.
    Cast(Slot),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Open,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Debug)]
pub enum Stmt {
    /// `let` with its value and its `else` block.
    Let(Pat, Expr, Option<Expr>),
    /// `let` with no value yet.
    Declare(List<Local>),
    Expr(Expr),
}

#[derive(Debug)]
pub struct Arm {
    pub pat: Pat,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    Value,
    Mutable,
    Reference,
    MutableReference,
}

#[derive(Debug)]
pub enum Pat {
    Wild,
    /// `..` in a tuple or slice.
    Rest,
    Bind(Local, Binding, Option<&'static Pat>),
    /// A variable or parameter of reference type, where Rust would remove references to references.
    Reborrow(&'static Pat),
    Deref(&'static Pat),
    Value(Known),
    Range(Option<Known>, Option<Known>, Limit),
    Or(List<Pat>),
    Tuple(List<Pat>),
    Slice(List<Pat>),
    /// A tuple struct or variant, or a unit one.
    Positional(&'static str, List<Pat>),
    Named(&'static str, List<(&'static str, Pat)>),
}

/// A value in a pattern. A number has the type of what it is matched against.
#[derive(Debug)]
pub enum Known {
    Int(i128),
    Float(&'static str),
    Other(Expr),
}

/// A format string, as the slot of a function that applies it, and its arguments.
#[derive(Debug)]
pub struct Format {
    pub formatter: Slot,
    pub args: List<Expr>,
}

#[derive(Debug)]
pub struct Assert {
    pub test: Test,
    /// The source text of the test.
    pub text: &'static str,
    pub column: u32,
    pub debug_only: bool,
    pub message: Option<Format>,
}

#[derive(Debug)]
pub enum Test {
    Holds(Expr),
    /// `assert_eq!` or `assert_ne!`: the operator, its impl, and the two sides with the way to print them.
    Compare(Operator, Option<Slot>, Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}
