//! Statements. Every loop ends after a few rounds.

use crate::scope::Generator;
use crate::ty::{Ty, U8, U64};

impl Generator {
    pub fn binding(&mut self, ty: &Ty, is_mutable: bool, depth: u32) -> String {
        let (name, keyword) = (self.name(), if is_mutable { "let mut" } else { "let" });
        let text = match self.rng.u32(..8) {
            // The literal learns its type a statement later.
            0 if ty.is_number() => format!("let {name} = {}; {keyword} {name}: {ty} = {name};", self.literal(ty, "")),
            1 => {
                let (condition, a, b) = (self.leaf(&Ty::Bool), self.expr(ty, depth), self.inferred(ty, 0));
                format!("{keyword} {name}; if {condition} {{ {name} = {a}; }} else {{ {name} = {b}; }}")
            }
            2 => format!("{keyword} {name}: {ty} = {};", self.inferred(ty, depth)),
            _ => format!("{keyword} {name} = {};", self.expr(ty, depth)),
        };
        self.declare(&name, ty, is_mutable);
        text
    }

    /// Statements that end with an assignment, so that they have an effect.
    fn block(&mut self, depth: u32) -> String {
        self.scoped(|g| {
            let first = if g.rng.bool() { g.stmt(depth) + "\n" } else { String::new() };
            format!("{{\n{first}{}\n}}", g.assignment(depth.max(1)))
        })
    }

    fn assignment(&mut self, depth: u32) -> String {
        let Some((place, ty, _)) = self.place(true) else { return String::new() };
        match (self.rng.u32(..6), &ty) {
            (0, &Ty::Int(int)) => format!("{place} {} {};", self.word("<<= >>="), self.amount(int)),
            (1..4, Ty::Int(_)) => {
                format!("{place} {} {};", self.word("+= -= *= /= %= ^= ^= |= &="), self.inferred(&ty, depth))
            }
            (0..4, Ty::Float(_)) => format!("{place} {} {};", self.word("+= -= *= /="), self.inferred(&ty, depth)),
            (0, Ty::Pair(_)) => format!("{place}.flip();"),
            (0, Ty::Option(_)) => format!("{place}.take();"),
            (0, Ty::Array(_, len)) => format!("{place}.swap(i % {len}, {});", self.rng.usize(..*len)),
            (1, Ty::Array(..)) => format!("{place}[{}].reverse();", self.word(".. 1.. ..i%4")),
            _ => format!("{place} = {};", self.inferred(&ty, depth)),
        }
    }

    pub fn stmt(&mut self, depth: u32) -> String {
        let Some(inner) = depth.checked_sub(1) else { return self.assignment(1) };
        match self.rng.u32(..20) {
            0..5 => {
                let (ty, is_mutable) = (self.ty(2), self.rng.bool());
                self.binding(&ty, is_mutable, depth)
            }
            5 | 6 => format!("if {} {} else {}", self.expr(&Ty::Bool, depth), self.block(inner), self.block(0)),
            7 => self.scoped(|g| {
                let ty = g.variable(|_| true).map_or(Ty::Shape, |each| each.ty);
                let value = g.expr(&ty, inner);
                format!("if let {} = {value} {}", g.pattern(&ty), g.block(inner))
            }),
            8..11 => self.scoped(|g| g.loop_stmt(inner)),
            11 | 12 => self.scoped(|g| g.borrowing(inner)).unwrap_or_default(),
            13 | 14 => match self.jump() {
                Some(jump) if self.rng.bool() => format!("if {} {{ {jump}; }}", self.expr(&Ty::Bool, depth)),
                Some(jump) => {
                    let ty = self.ty(1);
                    let value = self.expr(&ty, inner);
                    format!("let {} = {value} else {{ {jump} }};", self.pattern(&ty))
                }
                None => self.assignment(depth),
            },
            15 => self.frozen(|g| {
                let ty = g.ty(1);
                match g.word("assert debug_assert assert_ne debug_assert_eq") {
                    name if name.ends_with("assert") => {
                        format!("{name}!({}, \"saw {{:?}} at {{i:>3}}\", {});", g.expr(&Ty::Bool, depth), g.leaf(&ty))
                    }
                    name => format!("{name}!({}, {});", g.expr(&ty, inner), g.leaf(&ty)),
                }
            }),
            _ => self.assignment(depth),
        }
    }

    fn jump(&mut self) -> Option<String> {
        if self.scope.loops.is_empty() {
            return self.scope.may_return.then(|| format!("return {}", self.inferred(&Ty::Int(U64), 0)));
        }
        let label = self.pick(&self.scope.loops.clone());
        Some(format!("{} {label}", self.word("break continue")))
    }

    fn loop_stmt(&mut self, depth: u32) -> String {
        let label = format!("'{}", self.name());
        let (head, first) = if self.one_in(3) {
            let (limit, counter) = (self.leaf(&Ty::Int(U8)), self.fresh(&Ty::Int(U8)));
            let start = format!("let mut {counter} = 0u8; {label}:");
            match self.rng.bool() {
                true => (format!("{start} while {counter} < {limit} % 6"), format!("{counter} += 1;")),
                false => (format!("{start} loop"), format!("{counter} += 2; if {counter} > {limit} % 9 {{ break; }}")),
            }
        } else {
            // The iterator borrows copies, so that the body may change the variables.
            let (outer, mut copies) = (self.scope.clone(), String::new());
            for variable in self.scope.variables.iter_mut().filter(|each| each.is_mutable) {
                let copy = format!("{}_{}", variable.text.trim_matches(['(', '*', ')']), &label[1..]);
                copies += &format!("let {copy} = {}; ", std::mem::replace(&mut variable.text, copy.clone()));
            }
            let (iterator, item) = self.frozen(|g| g.iterator(depth));
            self.scope = outer;
            (format!("{copies}{label}: for {} in {iterator}", self.fresh(&item)), String::new())
        };
        self.scope.loops.push(label);
        format!("{head} {{ {first}\n{}\n{}\n}}", self.stmt(depth), self.assignment(1))
    }

    /// A block that changes a variable through a reference or a closure.
    fn borrowing(&mut self, depth: u32) -> Option<String> {
        let ((place, ty, whole), name) = (self.place(true)?, self.name());
        self.scope.variables.retain(|each| each.text != whole);
        let (head, target) = match (self.rng.u32(..5), &ty) {
            (0..3, Ty::Array(element, _)) => {
                let adapter = self.word(".rev() .skip(1) .step_by(2) .take(i%4) .into_iter()");
                (format!("for {name} in {place}.iter_mut(){adapter} {{"), &**element)
            }
            (0..2, Ty::Option(inner)) => (format!("if let Some({name}) = &mut {place} {{"), &**inner),
            (2, Ty::Option(inner)) => (format!("if let Some(ref mut {name}) = {place} {{"), &**inner),
            (0..3, Ty::Pair(inner)) => (format!("{{ let {name} = {place}.side({});", self.leaf(&Ty::Bool)), &**inner),
            (0..3, Ty::Shape) => (
                format!("if let Shape::Line({name}, _) | Shape::Tile {{ side: {name}, .. }} = &mut {place} {{"),
                &Ty::Int(U8),
            ),
            (3, _) => {
                return Some(self.frozen(|g| {
                    g.declare(&format!("(*{name})"), &ty, true);
                    let body = g.block(depth);
                    format!("{{ let {name} = &mut {place}; let mut change = || {body}; change(); change(); }}")
                }));
            }
            _ => match self.variable(|each| each.is_mutable && each.ty == ty) {
                Some(other) => {
                    self.scope.variables.retain(|each| each.text != other.text);
                    let choice = format!("if i % 3 == 0 {{ &mut {place} }} else {{ &mut {} }}", other.text);
                    (format!("{{ let {name} = {choice};"), &ty)
                }
                None => (format!("{{ let {name} = &mut {place};"), &ty),
            },
        };
        self.declare(&format!("(*{name})"), target, true);
        Some(format!("{head} {} }}", self.block(depth)))
    }
}
