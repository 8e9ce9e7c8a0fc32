//! Tuples, arrays, structs, enums, slices and iterators.

use crate::scope::Generator;
use crate::ty::{F32, I32, INDEX, Ty, U8, U64};

impl Generator {
    pub fn construct(&mut self, ty: &Ty, depth: u32) -> String {
        match (self.rng.u32(..4), ty) {
            (0, Ty::Tuple(a, b)) if let (Ty::Int(int), Ty::Bool) = (&**a, &**b) => {
                self.with_policy(*int, "overflowing", depth)
            }
            (_, Ty::Tuple(a, b)) => format!("({}, {})", self.expr(a, depth), self.expr(b, depth)),
            (0, Ty::Array(element, len)) => format!("[{}; {len}]", self.expr(element, depth)),
            (1, Ty::Array(element, len)) => {
                format!("std::array::from_fn::<{element}, {len}, _>({})", self.closure(&INDEX, element, depth.min(1)))
            }
            (2, Ty::Array(element, _)) if depth > 0 => {
                format!("{}.map({})", self.leaf(ty), self.closure(element, element, depth))
            }
            (_, Ty::Array(element, len @ 2..)) if !element.is_number() => {
                format!("({{ let mut all = [{}; {len}]; all[1] = {}; all }})", self.leaf(element), self.leaf(element))
            }
            (_, Ty::Array(element, len)) => {
                let rest: String = (1..*len).map(|_| format!(", {}", self.inferred(element, 0))).collect();
                format!("[{}{rest}]", self.expr(element, depth))
            }
            (_, Ty::Option(inner)) => self.option(inner, depth),
            (0, Ty::Pair(inner)) if depth > 0 => {
                format!("(Pair {{ b: {}, ..{} }})", self.expr(inner, depth), self.leaf(ty))
            }
            (1, Ty::Pair(inner)) if depth > 0 && inner.is_number() => self.binary(ty, "+", depth),
            (_, Ty::Pair(inner)) => {
                format!("(Pair {{ b: {}, a: {} }})", self.expr(inner, depth), self.inferred(inner, 0))
            }
            (0, _) => format!("shapes[i % {}]", self.rng.usize(1..9)),
            (1, _) => self.word("Shape::Dot Shape::default()").into(),
            (2, _) => {
                format!("Shape::Line({}, {})", self.inferred(&Ty::Int(U8), depth), self.inferred(&Ty::Int(U64), 0))
            }
            _ => format!(
                "(Shape::Tile {{ depth: {}, side: {} }})",
                self.inferred(&F32, depth),
                self.inferred(&Ty::Int(U8), 0)
            ),
        }
    }

    fn option(&mut self, inner: &Ty, depth: u32) -> String {
        let ty = &Ty::Option(inner.clone().into());
        match (self.rng.u32(if depth == 0 { 0..5 } else { 0..11 }), inner) {
            (0, _) => format!("None::<{inner}>"),
            (1, _) => format!("Some({})", self.expr(inner, depth)),
            (2, &Ty::Int(int)) => self.with_policy(int, "checked", depth),
            (3, Ty::Int(_)) => {
                let from = Ty::Int(self.int());
                format!("{inner}::try_from({}).ok()", self.expr(&from, depth))
            }
            (5, _) => format!("{}.{}({})", self.expr(ty, depth), self.word("or and xor"), self.leaf(ty)),
            (6, _) => format!("{}.and_then({})", self.expr(ty, depth), self.closure(inner, ty, depth)),
            (7, _) => format!("later({}, {})", self.expr(ty, depth), self.leaf(ty)),
            (8, Ty::Int(_)) => self.frozen(|g| format!("{}.{}()", g.iterator_of(inner, depth), g.word("min max"))),
            (9, _) => self.frozen(|g| format!("{}.{}", g.iterator_of(inner, depth), g.word("next() last() nth(2)"))),
            (10, _) => self.frozen(|g| {
                let iterator = g.iterator_of(inner, depth);
                let (name, key) = (g.fresh(inner), g.expr(&Ty::Int(U8), 1));
                match g.word("find min_by_key max_by_key") {
                    "find" => format!("{iterator}.find(|&{name}| {key} > 3)"),
                    method => format!("{iterator}.{method}(|&{name}| {key})"),
                }
            }),
            _ => format!("{}.then_some({})", self.leaf(&Ty::Bool), self.expr(inner, depth)),
        }
    }

    /// A variable or a part of one, its type, and the variable.
    pub fn place(&mut self, is_mutable: bool) -> Option<(String, Ty, String)> {
        let whole = self.variable(|each| if is_mutable { each.is_mutable } else { !each.ty.is_number() })?;
        let (mut text, mut ty) = (whole.text.clone(), whole.ty);
        while !self.one_in(5) {
            (text, ty) = match ty {
                Ty::Tuple(a, _) if self.rng.bool() => (text + ".0 ", *a),
                Ty::Tuple(_, b) => (text + ".1 ", *b),
                Ty::Pair(inner) => (text + self.word(".a .b"), *inner),
                Ty::Array(element, len) => (format!("{text}[{}]", self.index(&len.to_string())), *element),
                _ => break,
            };
        }
        Some((text, ty, whole.text))
    }

    /// An array or a slice, as a place, and its elements' type.
    pub fn slice(&mut self) -> (String, Ty) {
        let (whole, element) =
            match self.variable(|each| matches!(each.ty, Ty::Array(..))).map(|each| (each.text, each.ty)) {
                Some((text, Ty::Array(element, _))) => (text, *element),
                _ if self.one_in(4) => ("shapes[..7]".into(), Ty::Shape),
                _ => ("ints[i / 2..][..5]".into(), Ty::Int(I32)),
            };
        (whole + self.word("[..] [..] [1..] [..i%4] [i%3..=i%5] .split_at(i%3).1"), element)
    }

    /// An iterator over a few values, and their type. The caller has frozen the scope.
    pub fn iterator(&mut self, depth: u32) -> (String, Ty) {
        let (mut text, mut item) = if self.rng.bool() {
            let (slice, element) = self.slice();
            match self.word("iter iter iter windows chunks chunks_exact") {
                "iter" => (format!("{slice}.iter().copied()"), element),
                pieces => (
                    format!("{slice}.{pieces}({}).map(|piece| piece[piece.len() - 1])", self.word("1 2 3 i%4")),
                    element,
                ),
            }
        } else {
            let ty = Ty::Int(self.int());
            let (value, limit) = (self.leaf(&ty), self.word(".. ..="));
            let range = match self.rng.u32(..3) {
                0 => format!("({}{limit}{value} % 7)", self.rng.u8(..3)),
                1 => format!("({value}{limit}{value}.saturating_add(4))"),
                _ => format!("({ty}::MAX - ({value} & 3){limit}{ty}::MAX)"),
            };
            (range, ty)
        };
        if self.one_in(4) {
            text += ".rev()";
        }
        for _ in 0..self.rng.u32(..=depth + 1) {
            let test = |g: &mut Self| g.frozen(|g| format!("|&{}| {}", g.fresh(&item), g.expr(&Ty::Bool, 1)));
            match self.word("step_by skip take filter take_while skip_while enumerate zip chain map") {
                method @ ("step_by" | "skip" | "take") => {
                    text += &format!(".{method}({})", self.word("1 2 3 i%4 i%3+1"))
                }
                "enumerate" => (text, item) = (text + ".enumerate()", Ty::Tuple(INDEX.into(), item.into())),
                "zip" => {
                    let (other, second) = self.iterator(0);
                    (text, item) = (format!("{text}.zip({other})"), Ty::Tuple(item.into(), second.into()));
                }
                "chain" => text += &format!(".chain([{}, {}])", self.leaf(&item), self.leaf(&item)),
                "map" => {
                    let result = self.ty(0);
                    (text, item) = (format!("{text}.map({})", self.closure(&item, &result, 1)), result);
                }
                method => text += &format!(".{method}({})", test(self)),
            }
        }
        (text, item)
    }

    pub fn iterator_of(&mut self, wanted: &Ty, depth: u32) -> String {
        let (iterator, item) = self.iterator(depth);
        if item == *wanted { iterator } else { format!("{iterator}.map({})", self.closure(&item, wanted, 1)) }
    }
}
