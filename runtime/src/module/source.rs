//! The parameters of a kernel that the driver built from source.
//!
//! The driver gives each type's name. What a name of the source's own stands for, only its compiler knows, so a small
//! kernel that is built with the source reports that.

use std::collections::HashMap;

use falx_plugin::{Declaration, Qualifier};
use falx_spirv::{Access, DataType, ImageShape, Parameter, ParameterKind, Scalar, Space};

use super::Module;
use crate::{Buffer, Queue, Result};

const LANES: [(&str, Scalar); 11] = [
    ("char", Scalar::Int(8)),
    ("uchar", Scalar::Int(8)),
    ("short", Scalar::Int(16)),
    ("ushort", Scalar::Int(16)),
    ("int", Scalar::Int(32)),
    ("uint", Scalar::Int(32)),
    ("long", Scalar::Int(64)),
    ("ulong", Scalar::Int(64)),
    ("half", Scalar::Float(16)),
    ("float", Scalar::Float(32)),
    ("double", Scalar::Float(64)),
];

/// What a type's name stands for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Data { ty: DataType, align: u64 },
    Sampler,
}

const UNKNOWN: Meaning = Meaning::Data { ty: DataType::Opaque, align: 1 };

/// The names that are known on one device.
pub(super) struct Types(HashMap<String, Meaning>);

/// OpenCL C's own names for numbers, vectors and samplers.
fn built_in() -> impl Iterator<Item = (String, Meaning)> {
    let numbers = LANES.into_iter().flat_map(|(name, lane)| {
        let vectors = [2, 3, 4, 8, 16].map(|lanes| (format!("{name}{lanes}"), DataType::Vector(lane, lanes)));
        vectors.into_iter().chain([(name.into(), DataType::Scalar(lane))])
    });
    let numbers = numbers.map(|(name, ty)| (name, Meaning::Data { ty, align: ty.size().unwrap_or(1) }));
    numbers.chain([("sampler_t".into(), Meaning::Sampler)])
}

impl Default for Types {
    fn default() -> Self {
        Self(built_in().chain([("void".into(), UNKNOWN)]).collect())
    }
}

fn element_name(declaration: &Declaration) -> &str {
    declaration.type_name.strip_suffix('*').unwrap_or(&declaration.type_name).trim_end()
}

impl Types {
    /// The parameters that `source` declares so, which takes a build and a launch if they have names not yet seen.
    pub fn resolve(&mut self, queue: &Queue, source: (&str, &str), declarations: &[Declaration]) -> Vec<Parameter> {
        let is_data = |declaration: &&Declaration| image_access(declaration.qualifier).is_none();
        let mut names: Vec<_> = declarations.iter().filter(is_data).map(element_name).collect();
        names.retain(|name| !self.0.contains_key(*name));
        names.sort_unstable();
        names.dedup();
        if !names.is_empty() {
            // A struct that is never defined has no size, and the question does not compile.
            let meanings = ask(queue, source, &names).unwrap_or_else(|error| {
                tracing::warn!(%error, ?names, "arguments of these types will not be checked");
                vec![UNKNOWN; names.len()]
            });
            self.0.extend(names.into_iter().map(String::from).zip(meanings));
        }
        declarations.iter().map(|each| Parameter { name: Some(each.name.clone()), kind: self.kind(each) }).collect()
    }

    fn kind(&self, declaration: &Declaration) -> ParameterKind {
        let name = element_name(declaration);
        if let Some(access) = image_access(declaration.qualifier) {
            return match name.trim_start_matches('_').rsplit(' ').next() {
                Some("image2d_t") => ParameterKind::Image(ImageShape::Flat, access),
                Some("image3d_t") => ParameterKind::Image(ImageShape::Volume, access),
                _ => ParameterKind::Value(DataType::Opaque),
            };
        }
        let Meaning::Data { ty, align } = self.0[name] else { return ParameterKind::Sampler };
        let space = match declaration.qualifier {
            Qualifier::Global => Space::Global,
            Qualifier::Constant => Space::Constant,
            Qualifier::Local => Space::Local,
            _ => return ParameterKind::Value(ty),
        };
        ParameterKind::Pointer { space, element: ty, align, is_written: false }
    }
}

fn image_access(qualifier: Qualifier) -> Option<Access> {
    match qualifier {
        Qualifier::ReadOnly => Some(Access::Read),
        Qualifier::WriteOnly => Some(Access::Write),
        Qualifier::ReadWrite => Some(Access::ReadWrite),
        _ => None,
    }
}

/// Has the driver's compiler tell the size and alignment of each type, and which built-in one it is, counted from 1.
fn ask(queue: &Queue, (text, flags): (&str, &str), names: &[&str]) -> Result<Vec<Meaning>> {
    let facts = queue.device().facts();
    let exists = |name: &str| {
        (facts.f64.is_some() || !name.starts_with("double"))
            && (facts.f16.is_some() || !name.starts_with("half") || name == "half")
    };
    let candidates: Vec<_> = built_in().filter(|(name, _)| exists(name)).collect();
    let mut body = String::new();
    for name in names {
        let tests = (1..)
            .zip(&candidates)
            .map(|(k, (other, _))| format!("__builtin_types_compatible_p({name}, {other}) ? {k} : "));
        body += &format!(
            "*falx_out++ = sizeof({name}); *falx_out++ = __alignof__({name}); *falx_out++ = {}0;\n",
            String::from_iter(tests)
        );
    }
    let source = format!("{text}\n\n__kernel void falx_types(__global ulong *falx_out) {{\n{body}}}\n");
    let mut answers = Buffer::<[u64; 3]>::zeroed(names.len())?;
    // SAFETY: the one work-item writes three words for each name.
    unsafe { queue.launch(&Module::from_source(&source, flags).kernel("falx_types")?, 1, (&mut answers,)) }?;
    let meaning = |[size, align, which]: [u64; 3]| match candidates.get((which as usize).wrapping_sub(1)) {
        Some((_, meaning)) => *meaning,
        None => Meaning::Data { ty: DataType::Aggregate(size), align },
    };
    Ok(answers.to_vec()?.into_iter().map(meaning).collect())
}
