//! Expressions of any type. Each knows its type by itself, so that a method can be called on it.

use crate::scope::Generator;
use crate::ty::{F32, I32, INDEX, Ty, U8, U64};

impl Generator {
    /// An expression for a context that gives the type.
    pub fn inferred(&mut self, ty: &Ty, depth: u32) -> String {
        if ty.is_number() && self.one_in(3) { self.literal(ty, "") } else { self.expr(ty, depth) }
    }

    pub fn leaf(&mut self, ty: &Ty) -> String {
        if let Some(variable) = self.variable(|each| each.ty == *ty).filter(|_| !self.one_in(5)) {
            return variable.text;
        }
        let source = self.variable(|each| each.ty.is_number()).map_or("i".into(), |each| each.text);
        match ty {
            Ty::Int(_) | Ty::Float(_) => match self.rng.u32(..12) {
                0 => self.literal(ty, &ty.to_string()),
                1 => format!("{ty}::{}", self.word("MIN MAX")),
                _ => format!("({source} as {ty})"),
            },
            Ty::Bool => format!("(i & {} == 0)", self.word("1 2 4 5")),
            _ => self.construct(ty, 0),
        }
    }

    pub fn expr(&mut self, ty: &Ty, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(if self.one_in(4) { 2 } else { 1 }) else { return self.leaf(ty) };
        match (self.rng.u32(..24), ty) {
            (0, _) => {
                let condition = self.expr(&Ty::Bool, depth);
                format!("(if {condition} {{ {} }} else {{ {} }})", self.expr(ty, depth), self.inferred(ty, depth))
            }
            (1, _) => self.match_expr(ty, depth),
            (2, _) => self.scoped(|g| format!("({{ {}\n{} }})", g.stmt(depth), g.expr(ty, 0))),
            (3 | 4, _) => self.part(ty, depth),
            (5, _) => self.out_of_option(ty, depth),
            (6, _) => self.frozen(|g| g.call(ty, depth)),
            (7, _) => self.frozen(|g| {
                let ((iterator, item), start) = (g.iterator(depth), g.leaf(ty));
                let (so_far, next) = (g.fresh(ty), g.fresh(&item));
                format!("{iterator}.fold({start}, |{so_far}, {next}| {})", g.expr(ty, depth.max(1)))
            }),
            (8, Ty::Int(_) | Ty::Float(_)) => {
                self.frozen(|g| format!("{}.{}::<{ty}>()", g.iterator_of(ty, depth), g.word("sum sum product")))
            }
            (_, &Ty::Int(int)) => self.int_expr(int, depth),
            (_, Ty::Float(_)) => self.float_expr(ty, depth),
            (_, Ty::Bool) => self.condition(depth),
            _ => self.construct(ty, depth),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let comparison = self.word("== != < <= > >=");
        match self.rng.u32(..12) {
            0 | 1 => {
                let op = self.word("&& || && || & | ^");
                self.binary(&Ty::Bool, op, depth)
            }
            2 => format!("(!{})", self.expr(&Ty::Bool, depth)),
            3 => self.frozen(|g| {
                let (iterator, item) = g.iterator(depth);
                format!("{iterator}.{}({})", g.word("any all"), g.closure(&item, &Ty::Bool, depth))
            }),
            4 => self.frozen(|g| {
                let ty = g.ty(1);
                format!("matches!({}, {})", g.expr(&ty, depth), g.pattern(&ty))
            }),
            5 => format!("{}.{}()", self.expr(&F32, depth), self.word("is_nan is_finite is_infinite is_normal")),
            6 | 7 => self.frozen(|g| {
                let ty = g.ty(2);
                g.binary(&ty, comparison, depth)
            }),
            _ => {
                let ty = self.number_ty();
                self.binary(&ty, comparison, depth)
            }
        }
    }

    /// A closure from `param` to `result`.
    pub fn closure(&mut self, param: &Ty, result: &Ty, depth: u32) -> String {
        self.frozen(|g| format!("|{}: {param}| {}", g.fresh(param), g.expr(result, depth.max(1))))
    }

    fn call(&mut self, ty: &Ty, depth: u32) -> String {
        let (a, b) = (self.expr(ty, depth), self.leaf(ty));
        match self.rng.u32(..5) {
            0 => format!("larger({a}, {b})"),
            1 => format!("twice({}, {a})", self.closure(ty, ty, depth)),
            2 => format!("(*either({}, &{a}, &{b}))", self.leaf(&Ty::Bool)),
            3 => format!("Pair::new({a}, {b}).{}", self.word("flipped().a greater() b")),
            _ => format!("({})({a})", self.closure(ty, ty, depth)),
        }
    }

    /// An index that is mostly, but not always, below `len`.
    pub fn index(&mut self, len: &str) -> String {
        let any = self.frozen(|g| g.expr(&INDEX, 1));
        match self.rng.u32(..8) {
            0 => any,
            1 => format!("{any} & {}", self.word("1 3 7 31 63")),
            2 => format!("{any}.min({len} - {})", self.word("1 1 0")),
            3 => format!("i {} {}", self.word("/ % >> + -"), self.rng.usize(1..6)),
            4 => format!("usize::from({any} % 3 == 0)"),
            _ => format!("{any} % {len}"),
        }
    }

    /// A refutable pattern, whose variables are declared.
    pub fn pattern(&mut self, ty: &Ty) -> String {
        match (self.rng.u32(..8), ty) {
            (0, _) => "_".into(),
            (1 | 2, _) | (_, Ty::Float(_)) => self.fresh(ty),
            (form, &Ty::Int(int)) => {
                let (a, b) = (self.integer(int), self.integer(int));
                let (low, high) = (a.min(b), a.max(b));
                match form {
                    3 => format!("({a} | {b})"),
                    4 => format!("{} @ {low}..={high}", self.fresh(ty)),
                    5 => format!("({high}..)"),
                    6 if low < high => format!("({low}..{high})"),
                    _ => format!("(..={high})"),
                }
            }
            (_, Ty::Bool) => self.rng.bool().to_string(),
            (_, Ty::Tuple(a, b)) => format!("({}, {})", self.pattern(a), self.pattern(b)),
            (3 | 4, Ty::Array(element, 2..)) => format!("[{}, .., {}]", self.pattern(element), self.pattern(element)),
            (5, Ty::Array(element, len @ 2..)) => {
                format!("[{}, {} @ ..]", self.pattern(element), self.fresh(&Ty::Array(element.clone(), len - 1)))
            }
            (_, Ty::Array(element, _)) => format!("[.., {}]", self.pattern(element)),
            (3, Ty::Option(_)) => "None".into(),
            (_, Ty::Option(inner)) => format!("Some({})", self.pattern(inner)),
            (_, Ty::Pair(inner)) => format!("Pair {{ {}: {}, .. }}", self.word("a b"), self.pattern(inner)),
            (3, Ty::Shape) => "Shape::Dot".into(),
            (4, Ty::Shape) => {
                format!("(Shape::Line({0}, _) | Shape::Tile {{ side: {0}, .. }})", self.fresh(&Ty::Int(U8)))
            }
            (5, Ty::Shape) => format!("Shape::Tile {{ depth: {}, .. }}", self.pattern(&F32)),
            (_, Ty::Shape) => format!("Shape::Line({}, {})", self.pattern(&Ty::Int(U8)), self.pattern(&Ty::Int(U64))),
        }
    }

    fn match_expr(&mut self, ty: &Ty, depth: u32) -> String {
        let tested = self.variable(|each| !each.ty.is_number()).map_or_else(|| self.ty(2), |each| each.ty);
        let mut text = format!("(match {} {{\n", self.expr(&tested, depth));
        for _ in 0..self.rng.usize(1..3) {
            text += &self.scoped(|g| {
                let pattern = g.pattern(&tested);
                let guard = g.one_in(3).then(|| format!(" if {}", g.frozen(|g| g.expr(&Ty::Bool, 1))));
                format!("{pattern}{} => {},\n", guard.unwrap_or_default(), g.expr(ty, depth))
            });
        }
        let last = if self.one_in(10) { "unreachable!(\"at {i}\")".into() } else { self.inferred(ty, 0) };
        text + &format!("_ => {last} }})")
    }

    /// A field or an element of type `ty`.
    fn part(&mut self, ty: &Ty, depth: u32) -> String {
        if *ty == Ty::Int(I32) || *ty == Ty::Shape {
            let input = if *ty == Ty::Shape { "shapes" } else { "ints" };
            return format!("{input}[{}]", self.index(&format!("{input}.len()")));
        }
        if let Some((place, found, _)) = self.place(false) {
            if found == *ty {
                return place;
            } else if found.is_number() && ty.is_number() {
                return format!("({place} as {ty})");
            }
        }
        match self.rng.u32(..3) {
            0 => format!("{}.1", self.expr(&Ty::Tuple(Ty::Bool.into(), ty.clone().into()), depth)),
            1 => format!("{}.a", self.expr(&Ty::Pair(ty.clone().into()), depth)),
            _ => format!("{}[{}]", self.expr(&Ty::Array(ty.clone().into(), 3), depth), self.index("3")),
        }
    }

    fn out_of_option(&mut self, ty: &Ty, depth: u32) -> String {
        let option = self.expr(&Ty::Option(ty.clone().into()), depth + 1);
        match self.rng.u32(..6) {
            0 => format!("{option}.{}", self.word("unwrap() expect(\"absent\") ok_or(y).unwrap()")),
            1 => format!("{option}.map_or({}, {})", self.leaf(ty), self.closure(ty, ty, depth)),
            2 => format!("{option}.unwrap_or_else(|| {})", self.frozen(|g| g.expr(ty, depth))),
            _ => format!("{option}.unwrap_or({})", self.inferred(ty, 0)),
        }
    }
}
