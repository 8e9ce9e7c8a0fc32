//! The IR as text, for tests and bug reports.

use std::fmt::{self, Display, Formatter};

use super::{Function, Op, Stmt, Value};

impl Function {
    fn operand(&self, value: Value) -> String {
        let ty = self[value].ty;
        match self[value].op {
            Op::Const(bits) if ty.is_float() => format!("{:?}", ty.float(bits)),
            Op::Const(bits) => ty.integer(bits).to_string(),
            Op::Id(id) => format!("{id:?}"),
            op if op.is_ambient() => format!("{op:?}"),
            _ => format!("v{}", value.index()),
        }
    }

    fn print(&self, out: &mut Formatter<'_>, block: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for stmt in block {
            let (head, body) = match stmt {
                Stmt::Do(value) => {
                    let args: Vec<_> = self[*value].args.iter().map(|&arg| self.operand(arg)).collect();
                    let (ty, op) = (self[*value].ty, self[*value].op);
                    (format!("{}: {ty:?} = {op:?} {}", self.operand(*value), args.join(", ")), &[][..])
                }
                Stmt::Break(label) => (format!("break b{}", label.index()), &[][..]),
                Stmt::If(condition, then, _) => (format!("if {}", self.operand(*condition)), &then[..]),
                Stmt::Block(label, body) => (format!("block b{}", label.index()), &body[..]),
                Stmt::Loop(label, body) => (format!("loop b{}", label.index()), &body[..]),
            };
            writeln!(out, "{indent}{}", head.trim_end())?;
            self.print(out, body, depth + 1)?;
            if let Stmt::If(_, _, otherwise) = stmt
                && !otherwise.is_empty()
            {
                writeln!(out, "{indent}else")?;
                self.print(out, otherwise, depth + 1)?;
            }
        }
        Ok(())
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.print(out, &self.body, 0)?;
        self.results.iter().try_for_each(|&result| writeln!(out, "result {}", self.operand(result)))
    }
}
