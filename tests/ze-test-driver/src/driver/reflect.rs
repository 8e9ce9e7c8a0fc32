//! What the driver needs to know of a module. It is read here, so that a fault of falx's own reader cannot hide.

use rspirv::spirv::{Decoration, LinkageType, MAGIC_NUMBER, Op, StorageClass};
use std::collections::{HashMap, HashSet};

/// Intel's GPU compiler supplies this function, and replaces any body of that name with its own.
pub const ASSERT: &str = "__devicelib_assert_fail";

/// What a kernel's parameter takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    Pointer,
    Local,
    Value,
}

pub struct Reflection {
    pub kernels: HashMap<String, Vec<Parameter>>,
    /// The imported functions that the compiler does not supply.
    pub unresolved: Vec<String>,
    pub defines_assert: bool,
}

fn text(words: &[u32]) -> String {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Reflection {
    /// `None` if the bytes are not a sequence of instructions.
    pub fn of(spirv: &[u8]) -> Option<Self> {
        let words: Vec<u32> = spirv.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect();
        let [MAGIC_NUMBER, _, _, _, _, ref rest @ ..] = words[..] else { return None };
        let (mut rest, mut current) = (rest, 0);
        let (mut entries, mut names, mut pointers) = (Vec::new(), Vec::new(), HashMap::new());
        let (mut functions, mut defined) = (HashMap::<u32, Vec<Parameter>>::new(), HashSet::new());
        while let Some(head) = rest.first() {
            let (instruction, tail) = rest.split_at_checked(*head as usize >> 16)?;
            rest = tail;
            match (Op::from_u32(head & 0xffff)?, instruction.get(1..)?) {
                (Op::EntryPoint, [_, function, name @ ..]) => entries.push((text(name), *function)),
                (Op::Name, [id, name @ ..]) => names.push((*id, text(name), false)),
                (Op::Decorate, [id, kind, name @ .., linkage]) if *kind == Decoration::LinkageAttributes as u32 => {
                    names.push((*id, text(name), *linkage == LinkageType::Import as u32));
                }
                (Op::TypePointer, [id, class, _]) => drop(pointers.insert(*id, StorageClass::from_u32(*class)?)),
                (Op::Function, [_, id, ..]) => {
                    current = *id;
                    functions.insert(current, Vec::new());
                }
                (Op::FunctionParameter, [ty, _]) => functions.get_mut(&current)?.push(match pointers.get(ty) {
                    Some(StorageClass::Workgroup) => Parameter::Local,
                    Some(StorageClass::Function) | None => Parameter::Value,
                    Some(_) => Parameter::Pointer,
                }),
                (Op::Label, _) => drop(defined.insert(current)),
                _ => {}
            }
        }
        let supplied = |name: &str| name == ASSERT || ["_Z", "__spirv_", "llvm."].iter().any(|it| name.starts_with(it));
        let unresolved =
            names.iter().filter(|(id, name, import)| *import && functions.contains_key(id) && !supplied(name));
        Some(Self {
            kernels: entries
                .into_iter()
                .map(|(name, id)| Some((name, functions.get(&id)?.clone())))
                .collect::<Option<_>>()?,
            unresolved: unresolved.map(|(_, name, _)| name.clone()).collect(),
            defines_assert: names.iter().any(|(id, name, _)| name == ASSERT && defined.contains(id)),
        })
    }
}
