//! Finds the comparisons that test a sum for overflow.
//!
//! NVIDIA's compiler ends a loop after one round if the loop is left when `x + j < x`, where `j` counts up. It counts
//! rightly if that test is written with bit operations.

use std::collections::{HashMap, HashSet};

use rspirv::spirv::Op;

use crate::ir::{Function, Id, Inst};

/// How many values are looked at for one side of a comparison.
const MAX_STEPS: usize = 64;

/// The comparisons in which one side comes from the other by adding, directly or through variables and phis.
pub(super) fn tests(function: &Function) -> HashSet<Id> {
    let defs: HashMap<Id, &Inst> = function.body().map(|inst| (inst.id, inst)).collect();
    let mut stored = HashMap::<Id, Vec<Id>>::new();
    for store in function.body().filter(|inst| inst.op == Op::Store) {
        stored.entry(store.arg(0)).or_default().push(store.arg(1));
    }
    // All loads from one address count as one value, which is named by that address.
    let name = |id: Id| defs.get(&id).filter(|def| def.op == Op::Load).map_or(id, |load| load.arg(0));
    let origins = |start: Id, through_sums: bool| {
        let mut found = vec![name(start)];
        for step in 0..MAX_STEPS {
            let Some(&id) = found.get(step) else { break };
            let parts: Vec<Id> = match (defs.get(&id), stored.get(&id)) {
                (_, Some(values)) if through_sums || values.len() == 1 => {
                    values.iter().copied().take(MAX_STEPS).collect()
                }
                (Some(def), _) => match def.op {
                    Op::IAdd | Op::ISub | Op::Phi if through_sums => def.ids_from(0).take(MAX_STEPS).collect(),
                    Op::CopyObject | Op::UConvert | Op::SConvert => vec![def.arg(0)],
                    _ => continue,
                },
                _ => continue,
            };
            for part in parts.into_iter().map(name) {
                if !found.contains(&part) && found.len() < MAX_STEPS {
                    found.push(part);
                }
            }
        }
        found
    };
    let is_variable =
        |id: &Id| defs.contains_key(id) || function.parameters.iter().any(|parameter| parameter.id == *id);
    let comes_from = |sum, addend| {
        let origins_of_sum = origins(sum, true);
        origins(addend, false).iter().any(|id| origins_of_sum.contains(id) && is_variable(id))
    };
    let is_test = |inst: &&Inst| {
        by_bits(inst.op).is_some() && (comes_from(inst.arg(0), inst.arg(1)) || comes_from(inst.arg(1), inst.arg(0)))
    };
    function.body().filter(is_test).map(|inst| inst.id).collect()
}

/// An expression in the unsigned `$0` and `$1` whose top bit tells whether they are in the order `op`.
pub(super) fn by_bits(op: Op) -> Option<String> {
    let (not, x, y) = match op {
        Op::ULessThan | Op::SLessThan => ("", "$0", "$1"),
        Op::UGreaterThan | Op::SGreaterThan => ("", "$1", "$0"),
        Op::UGreaterThanEqual | Op::SGreaterThanEqual => ("~", "$0", "$1"),
        Op::ULessThanEqual | Op::SLessThanEqual => ("~", "$1", "$0"),
        _ => return None,
    };
    // Where the top bits are the same, that of the difference tells.
    let decider = if super::arithmetic::is_signed_order(op) { x } else { y };
    Some(format!("{not}(({x} - {y}) ^ ((({x} - {y}) ^ {decider}) & ({x} ^ {y})))"))
}
