//! What generated code may name, change and jump to, so that it always passes the borrow checker.

use fastrand::Rng;

use crate::ty::{F32, I32, INDEX, INTS, Int, Ty, U64};

#[derive(Clone)]
pub struct Variable {
    /// A name, or `(*name)` for a reference.
    pub text: String,
    pub ty: Ty,
    pub is_mutable: bool,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    pub loops: Vec<String>,
    /// Whether `return` gives the body's result.
    pub may_return: bool,
}

pub struct Generator {
    pub rng: Rng,
    pub scope: Scope,
    has_f64: bool,
    names: usize,
}

impl Generator {
    pub fn new(rng: Rng, has_f64: bool) -> Self {
        Self { rng, scope: Scope::default(), has_f64, names: 0 }
    }

    /// A block that gives a digest of all its variables.
    pub fn body(&mut self, may_return: bool) -> String {
        (self.scope, self.names) = (Scope { may_return, ..Scope::default() }, 0);
        for (name, ty) in [("i", INDEX), ("x", Ty::Int(U64)), ("y", Ty::Int(I32)), ("z", F32)] {
            self.declare(name, &ty, false);
        }
        let (given, ty) = (self.scope.variables.len(), self.ty(2));
        let mut text = format!("{{\n{}\n", self.binding(&ty, true, 1));
        for _ in 0..self.rng.usize(1..3) {
            text += &(self.stmt(2) + "\n");
        }
        let own = self.scope.variables[given..].iter();
        text + &own.fold("0".to_owned(), |digest, each| format!("{}.digest({digest})", each.text)) + "\n}"
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// One of the words in `list`.
    pub fn word(&mut self, list: &'static str) -> &'static str {
        self.pick(&list.split_whitespace().collect::<Vec<_>>())
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn int(&mut self) -> Int {
        self.pick(&INTS)
    }

    pub fn number_ty(&mut self) -> Ty {
        match self.rng.u32(..8) {
            0 if self.has_f64 => Ty::Float("f64"),
            0 | 1 => F32,
            _ => Ty::Int(self.int()),
        }
    }

    pub fn ty(&mut self, depth: u32) -> Ty {
        match self.rng.u32(if depth == 0 { 0..8 } else { 0..14 }) {
            0..7 => self.number_ty(),
            7 => Ty::Bool,
            8 => Ty::Tuple(self.ty(depth - 1).into(), self.ty(0).into()),
            9 | 10 => Ty::Array(self.ty(depth - 1).into(), self.pick(&[1, 2, 3, 5, 6])),
            11 => Ty::Option(self.ty(depth - 1).into()),
            12 => Ty::Pair(self.ty(depth - 1).into()),
            _ => Ty::Shape,
        }
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    pub fn declare(&mut self, text: &str, ty: &Ty, is_mutable: bool) {
        self.scope.variables.retain(|shadowed| shadowed.text != text);
        self.scope.variables.push(Variable { text: text.into(), ty: ty.clone(), is_mutable });
    }

    /// A new variable that cannot be changed.
    pub fn fresh(&mut self, ty: &Ty) -> String {
        let name = self.name();
        self.declare(&name, ty, false);
        name
    }

    /// A variable for which `fits` holds, more often a recent one.
    pub fn variable(&mut self, fits: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let found: Vec<_> = self.scope.variables.iter().filter(|each| fits(each)).collect();
        let last = found.len().checked_sub(1)?;
        Some(found[self.rng.usize(..=last).max(self.rng.usize(..=last))].clone())
    }

    /// What `inner` declares ends with it.
    pub fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = inner(self);
        self.scope = outer;
        result
    }

    /// `inner` runs in a closure or under a borrow, so it neither changes the outer variables nor jumps out.
    pub fn frozen<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|g| {
            g.scope.variables.iter_mut().for_each(|each| each.is_mutable = false);
            (g.scope.loops, g.scope.may_return) = (Vec::new(), false);
            inner(g)
        })
    }
}
