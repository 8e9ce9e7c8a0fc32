//! Images and samplers that are chosen at run time, as LLVM makes of two like calls in the arms of an `if`.
//!
//! C can keep neither in a variable. The variable holds the number of a parameter or constant, and each use tests it:
//!
//! ```text
//! i = c ? a : b; x = read(i)   =>   i = c ? 0 : 1; if (i == 0) x = read(a); else x = read(b);
//! ```

use rspirv::spirv::Op;

use super::function::{Form, Value, Writer};
use super::refuse;
use crate::Result;
use crate::ir::{Arg, Id, Inst, Type};

/// The most copies of one instruction.
const MAX_CASES: usize = 256;

/// A condition, and an operand's value if it holds.
pub(super) type Case = (String, Value);

fn cases(value: &Value) -> Vec<Case> {
    match &value.form {
        Form::Chosen(cases) => cases.clone(),
        _ => vec![("true".into(), value.clone())],
    }
}

impl Writer<'_, '_> {
    pub fn is_handle(&self, ty: Id) -> bool {
        matches!(self.ty(ty), Type::Image(_) | Type::Sampler)
    }

    /// All that an image or sampler of type `ty` can be in this function.
    fn candidates(&mut self, ty: Id) -> Result<Vec<Value>> {
        let ids: Vec<Id> =
            self.handles.iter().filter(|inst| inst.ty == ty).map(|inst| inst.id).take(MAX_CASES + 1).collect();
        if !(1..=MAX_CASES).contains(&ids.len()) {
            return refuse(format!("an image or sampler is chosen from none, or from more than {MAX_CASES}"));
        }
        ids.into_iter().map(|id| self.value(id)).collect()
    }

    /// `id` as a variable can hold it.
    pub fn storable(&mut self, id: Id) -> Result<String> {
        let value = self.value(id)?;
        if !self.is_handle(value.ty) || matches!(value.form, Form::Chosen(_)) {
            return Ok(value.text);
        }
        Ok(self.candidates(value.ty)?.iter().position(|other| other.text == value.text).unwrap_or(0).to_string())
    }

    /// Defines the image or sampler that `inst` gives as the candidate with this `number`.
    pub fn choose(&mut self, inst: &Inst, number: &str) -> Result<()> {
        let name = self.fresh_name("v");
        self.line(format_args!("uint {name} = {number};"));
        let cases = (0..).zip(self.candidates(inst.ty)?).map(|(k, value)| (format!("{name} == {k}"), value)).collect();
        self.alias(inst, name, Form::Chosen(cases));
        Ok(())
    }

    /// Translates `inst` if it makes or uses a choice.
    pub fn chosen(&mut self, inst: &Inst) -> Option<Result<()>> {
        if inst.op == Op::Select && self.is_handle(inst.ty) {
            let parts = (0..3).map(|index| self.storable(inst.arg(index))).collect::<Result<Vec<_>>>();
            return Some(
                parts.and_then(|parts| self.choose(inst, &format!("{} ? {} : {}", parts[0], parts[1], parts[2]))),
            );
        }
        let count = |index| match self.values.get(&inst.arg(index)).map(|value| &value.form) {
            Some(Form::Chosen(cases)) => Some(cases.len()),
            _ => None,
        };
        let index = (0..inst.args.len()).find(|index| count(*index).is_some())?;
        if (0..inst.args.len()).filter_map(count).fold(1, |all, count| count.max(2).saturating_mul(all)) > MAX_CASES {
            return Some(refuse("it has too many images and samplers that are chosen at run time"));
        }
        Some(match inst.op {
            Op::SampledImage => self.sampled_choice(inst),
            _ => self.in_each_case(inst, index, cases(&self.values[&inst.arg(index)]), Self::operation),
        })
    }

    fn sampled_choice(&mut self, inst: &Inst) -> Result<()> {
        let (images, samplers) = (cases(&self.value(inst.arg(0))?), cases(&self.value(inst.arg(1))?));
        let pairs = images.iter().flat_map(|(first, image)| {
            samplers.iter().map(move |(second, sampler)| {
                (
                    format!("{first} && {second}"),
                    Value { text: format!("{image}, {sampler}"), ty: inst.ty, ..image.clone() },
                )
            })
        });
        self.alias(inst, String::new(), Form::Chosen(pairs.collect()));
        Ok(())
    }

    /// Has `write` translate `inst` for each case of its operand at `index`. The last case's condition is not tested.
    pub fn in_each_case(
        &mut self,
        inst: &Inst,
        index: usize,
        cases: Vec<Case>,
        write: impl Fn(&mut Self, &Inst) -> Result<()>,
    ) -> Result<()> {
        let has_result = inst.ty != Id::NONE && self.ty(inst.ty) != Type::Void;
        let result = if has_result { Some(self.carrier(inst)?) } else { None };
        let (mut copy, stand_in, last) = (inst.clone(), Id(self.unit.module.bound + index as u32), cases.len() - 1);
        copy.args[index] = Arg::Id(stand_in);
        for (position, (condition, value)) in cases.into_iter().enumerate() {
            self.line(if position < last { format!("if ({condition}) {{") } else { "{".into() });
            self.values.insert(stand_in, value);
            write(self, &copy)?;
            if let Some(result) = &result {
                let value = self.value(inst.id)?;
                self.line(format_args!("{result} = {value};"));
            }
            self.line(if position < last { "} else" } else { "}" });
        }
        result.map_or(Ok(()), |result| self.define(inst, result))
    }
}
