//! Which variable a name stands for, and which loop a jump.

use proc_macro2::Ident;
use syn::Lifetime;

use crate::tokens::name_of;

/// The hygiene context of an identifier, by which `macro_rules!` keeps two variables of one name apart. Only `Debug`
/// shows it. Were that to change, all identifiers would have one context, and the nearest name would win.
pub(super) fn context(ident: &Ident) -> String {
    format!("{:?}", ident.span()).split(' ').next().filter(|mark| mark.starts_with('#')).unwrap_or("").to_owned()
}

struct Binding {
    name: String,
    context: String,
    /// `None` for a function that is declared in the body.
    local: Option<usize>,
}

struct Target {
    name: Option<Lifetime>,
    is_loop: bool,
    label: usize,
}

/// What a name stands for.
pub(super) enum Meaning {
    Local(usize),
    Item,
    /// Something outside the body.
    Free,
}

#[derive(Default)]
pub(super) struct Scope {
    bindings: Vec<Binding>,
    locals: usize,
    targets: Vec<Target>,
    labels: usize,
    /// For each closure being translated, its first own variable and the outer ones that it has named.
    closures: Vec<(usize, Vec<usize>)>,
}

impl Scope {
    pub(super) fn mark(&self) -> usize {
        self.bindings.len()
    }

    pub(super) fn release(&mut self, mark: usize) {
        self.bindings.truncate(mark);
    }

    pub(super) fn new_local(&mut self) -> usize {
        self.locals += 1;
        self.locals - 1
    }

    /// Binds a variable. A name that is already bound since `mark` is the same one, in another alternative.
    pub(super) fn bind(&mut self, ident: &Ident, mark: usize) -> usize {
        let (name, context) = (name_of(ident), context(ident));
        let same = self.bindings[mark..].iter().find(|binding| binding.name == name && binding.context == context);
        same.and_then(|binding| binding.local).unwrap_or_else(|| {
            let local = self.new_local();
            self.bindings.push(Binding { name, context, local: Some(local) });
            local
        })
    }

    pub(super) fn declare_item(&mut self, ident: &Ident) {
        self.bindings.push(Binding { name: name_of(ident), context: context(ident), local: None });
    }

    /// The variables bound since `mark`.
    pub(super) fn since(&self, mark: usize) -> Vec<usize> {
        self.bindings[mark..].iter().filter_map(|binding| binding.local).collect()
    }

    pub(super) fn meaning(&self, ident: &Ident) -> Meaning {
        let (name, context) = (name_of(ident), context(ident));
        let mut named = self.bindings.iter().rev().filter(|binding| binding.name == name);
        // What is written outside any macro never sees a macro's own variables.
        match named.clone().find(|binding| binding.context == context).or_else(|| named.find(|_| context != "#0")) {
            Some(Binding { local: Some(local), .. }) => Meaning::Local(*local),
            Some(_) => Meaning::Item,
            None => Meaning::Free,
        }
    }

    /// Notes a use of a variable, which may make it a capture of the closures around it.
    pub(super) fn note_use(&mut self, local: usize, is_kernel_capture: bool) {
        for (first, captures) in &mut self.closures {
            if (is_kernel_capture || local < *first) && !captures.contains(&local) {
                captures.push(local);
            }
        }
    }

    pub(super) fn enter_closure(&mut self) {
        self.closures.push((self.locals, Vec::new()));
    }

    pub(super) fn is_in_closure(&self) -> bool {
        !self.closures.is_empty()
    }

    /// The closure's captures.
    pub(super) fn leave_closure(&mut self) -> Vec<usize> {
        self.closures.pop().unwrap_or_default().1
    }

    pub(super) fn enter_target(&mut self, name: Option<&syn::Label>, is_loop: bool) -> usize {
        self.labels += 1;
        self.targets.push(Target { name: name.map(|label| label.name.clone()), is_loop, label: self.labels });
        self.labels
    }

    pub(super) fn leave_target(&mut self) {
        self.targets.pop();
    }

    /// The label that a jump goes to; zero if there is none, which rustc reports.
    pub(super) fn target(&self, name: Option<&Lifetime>) -> usize {
        let mut named = self.targets.iter().rev().filter(|target| match name {
            Some(name) => target.name.as_ref().is_some_and(|own| own.ident == name.ident),
            None => target.is_loop,
        });
        let is_same = |target: &&Target| {
            target.name.as_ref().map(|own| context(&own.ident)) == name.map(|name| context(&name.ident))
        };
        named
            .clone()
            .find(|target| name.is_none() || is_same(target))
            .or_else(|| named.next())
            .map_or(0, |target| target.label)
    }
}
