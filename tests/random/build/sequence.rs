//! Sequences of launches over shared buffers. No two work-items touch an element that one of them writes, except
//! through atomics that commute, so a plain loop gives the one right answer.

use fastrand::Rng;

const BUFFERS: [(&str, &str); 5] = [("a", "u32"), ("b", "u32"), ("c", "u32"), ("f", "f32"), ("p", "u8")];

/// An index, and the length that it needs when there are `n` items.
type Index = (&'static str, &'static str);

const OWN: Index = ("i", "n");
/// Each item gets an element of its own.
const DISJOINT: [Index; 6] = [
    ("i + 1", "n + 1"),
    ("i + k", "n + k"),
    ("n - 1 - i", "n"),
    ("2 * i + 1", "2 * n"),
    ("(i as u32 + 3) as usize", "n + 3"),
    ("i ^ 1", "n.next_multiple_of(2)"),
];
const SHARED: [Index; 11] = [
    ("i / 2", "n.div_ceil(2)"),
    ("k", "k + 1"),
    ("i.saturating_sub(1)", "n.saturating_sub(1)"),
    ("(i + 1).min(n - 1)", "n"),
    ("(i + k) % n", "n"),
    ("if i > 0 { i - 1 } else { 0 }", "n.max(2) - 1"),
    ("(i as i32 - k as i32).max(0) as usize", "n.saturating_sub(k).max(1)"),
    ("i as u8 as usize", "n.min(256)"),
    ("(i as u32).wrapping_mul(s) as usize % n", "n"),
    ("i & 63", "n.min(64)"),
    ("(i as isize + 2).clamp(0, n as isize) as usize", "n + 1"),
];

struct Sequence<'r> {
    rng: &'r mut Rng,
    /// For each buffer, the lengths that its uses need.
    needs: [Vec<&'static str>; BUFFERS.len()],
    totals: Vec<String>,
    /// What the current launch reads.
    reads: Vec<String>,
    /// The buffer that the launch before wrote.
    latest: usize,
    /// The chance of an index other than the item's own, which keeps launches apart.
    irregularity: f32,
}

impl Sequence<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn index(&mut self, others: &[Index]) -> Index {
        if self.rng.f32() < self.irregularity { self.pick(others) } else { OWN }
    }

    fn element(&mut self, buffer: usize, (index, need): Index) -> String {
        self.needs[buffer].push(need);
        format!("{}[{index}]", BUFFERS[buffer].0)
    }

    /// A value of type `ty`, in a launch that writes `written`.
    fn value(&mut self, ty: &str, written: Option<usize>, depth: u32) -> String {
        if let Some(depth) = depth.checked_sub(1).filter(|_| self.rng.u32(..4) > 0) {
            let (a, b) = (self.value(ty, written, depth), self.value(ty, written, depth));
            return match (self.rng.u32(..8), ty) {
                (0, _) => format!("(if {a} > 9 as {ty} {{ {b} }} else {{ s as {ty} }})"),
                (_, "f32") => format!("({a} {} {b})", self.pick(&["+", "-", "* 0.5 +"])),
                (1, _) => format!("({a} / ({b} | 1))"),
                _ => format!("{a}.{}({b})", self.pick(&["wrapping_add", "wrapping_mul", "max", "abs_diff"])),
            };
        }
        let buffer = if self.rng.bool() { self.latest } else { self.rng.usize(..BUFFERS.len()) };
        let buffer = (buffer + usize::from(written == Some(buffer))) % BUFFERS.len();
        let (name, own_ty) = BUFFERS[buffer];
        if let Some(total) = self.totals.last().filter(|_| self.rng.u32(..6) == 0) {
            self.reads.push(total.clone());
            return format!("(*{total} as {ty})");
        } else if self.rng.u32(..8) == 0 {
            return format!("({} as {ty})", self.pick(&["i", "s", "k"]));
        }
        self.reads.push(name.into());
        let element = match self.rng.u32(..(8.0 / self.irregularity) as u32) {
            0 => format!(
                "(if i + k {} {name}.len() {{ {name}[i + k] }} else {{ 1 as {own_ty} }})",
                self.pick(&["<", "<", "<="])
            ),
            1 => format!(
                "(if i >= 1 && i + 1 < n {{ {name}[i - 1].max({}) }} else {{ 2 as {own_ty} }})",
                self.element(buffer, ("i + 1", "n"))
            ),
            2 => format!(
                "(0..k % 4).fold(0 as {own_ty}, |most, j| most.max({}))",
                self.element(buffer, ("i + j", "(n + k % 4).max(1) - 1"))
            ),
            _ => {
                let index = self.index(&[&DISJOINT[..], &SHARED].concat());
                self.element(buffer, index)
            }
        };
        if own_ty == ty { element } else { format!("({element} as {ty})") }
    }

    fn step(&mut self, number: usize) -> String {
        let written = self.rng.usize(..BUFFERS.len());
        let (name, ty) = BUFFERS[written];
        let range =
            if self.rng.f32() < self.irregularity / 2.0 { self.pick(&["n / 2", "n.saturating_sub(1)"]) } else { "n" };
        let (head, body) = match self.rng.u32(..10) {
            0 | 1 => {
                let (operation, combine) = self.pick(&[
                    ("Sum", "0, u64::wrapping_add"),
                    ("Max", "0, u64::max"),
                    ("Min", "u64::MAX, u64::min"),
                ]);
                let body = format!("{} as u64", self.value("u32", None, 1));
                self.totals.push(format!("total{number}"));
                (format!("total{number} = {operation}({combine})"), body)
            }
            2 | 3 if ty == "u32" => {
                let (bin, value) = (self.value("u32", Some(written), 0), self.value("u32", Some(written), 0));
                let (bins, need) = self.pick(&[("& 255", "256"), ("% (k + 1)", "k + 1"), ("% 7", "7"), ("% n", "n")]);
                let operation = self.pick(&["add", "add", "add", "sub", "max", "min", "xor", "or", "and"]);
                self.needs[written].push(need);
                (
                    format!("mut {name}"),
                    format!("{{ {name}.atomic({bin} as usize {bins}).fetch_{operation}({value}); }}"),
                )
            }
            form => {
                let index = self.index(&DISJOINT);
                let (target, value) = (self.element(written, index), self.value(ty, Some(written), 2));
                let update =
                    format!("{target} {} {value}", self.pick(&["=", "=", if ty == "f32" { "+=" } else { "^=" }]));
                let body = match form {
                    4 => format!("if {} {{ {update} }}", self.pick(&["i % 3 != 1", "i >= k", "i + k < n"])),
                    5 => format!("{{ assert!(i != limit, \"item {{i}}\"); {update} }}"),
                    _ => update,
                };
                self.latest = written;
                (format!("mut {name}"), body)
            }
        };
        let mut reads = std::mem::take(&mut self.reads);
        reads.sort();
        reads.dedup();
        format!("{{ {range}, [{}], {head}, |i| {body} }}\n", reads.join(", "))
    }
}

pub fn sequence(number: usize, rng: &mut Rng) -> String {
    let (irregularity, count) = ([0.02, 0.2, 0.6][rng.usize(..3)], rng.usize(3..6));
    let mut sequence =
        Sequence { rng, needs: Default::default(), totals: vec![], reads: vec![], latest: 0, irregularity };
    let steps: String = (0..count).map(|step| sequence.step(step)).collect();
    let (mut setup, mut comparisons) = (String::new(), String::new());
    for ((name, ty), needs) in BUFFERS.iter().zip(&sequence.needs) {
        setup += &format!("let mut {name} = run.buffer::<{ty}>(&[{}]);\n", needs.join(", "));
        comparisons += &format!("run.compare(\"{name}\", &{name});\n");
    }
    for total in &sequence.totals {
        setup += &format!("let mut {total} = run.total()?;\n");
        comparisons += &format!("run.compare_total(\"{total}\", &{total});\n");
    }
    format!(
        "fn sequence{number}(queue: &falx::Queue, tally: &mut crate::Tally) -> falx::Result<()> {{\n\
         crate::sequence::rounds(queue, tally, |run| {{\n\
         let crate::sequence::Scalars {{ n, k, s, limit }} = run.scalars;\n{setup}\
         crate::sequence::launches! {{ run,\n{steps}}}\n{comparisons}Ok(())\n}})\n}}\n"
    )
}
