//! A lowered kernel, and the steps from it to a module.

use std::fmt;

use crate::analysis::{self, Extent, Lanes, Proof, Sharing};
use crate::emit::{self, Parameter, WIDEST_LANES};
use crate::error::Error;
use crate::facts::{Kernel, Overload, Space};
use crate::failure::{Kind, Location, Site, Sites};
use crate::ir::rewrite::{Item, rewrite};
use crate::ir::{Builder, Function, Op, Origin};
use crate::lockstep::{self, Batch, Listing};
use crate::lower::{self, Argument};
use crate::passes;
use crate::target::Target;
use crate::types::{Scalar, Type};

/// The body of a kernel, for one index.
#[derive(Clone)]
pub struct Work {
    f: Function,
}

/// How the indices of a launch are dealt out to work-items.
#[derive(Clone, Copy)]
pub enum Shape<'a> {
    /// One index each. It adds parameters: the first index on each axis and, if guarded, the end of each.
    Items {
        /// The number of axes.
        axes: usize,
        /// Whether the groups may reach past the end of the range.
        guarded: bool,
    },
    /// As guarded `Items`, with several neighbouring rows each. The first row counts work-items.
    Rows {
        /// The number of axes, at least two.
        axes: usize,
        /// The rows that one work-item takes.
        rows: usize,
    },
    /// Several neighbouring indices each, along one axis. It adds parameters: the first work-item, and the end of the
    /// range. Each of [`Work::streams`] must be as long as the range, and aligned to [`WIDE_BYTES`](crate::WIDE_BYTES).
    Wide {
        /// The work whose streams these are, if this one is specialised from it.
        of: &'a Work,
    },
    /// With a copy of each of [`Work::tallies`] for each group, which it adds as local memories. It adds parameters: the
    /// number of segments that the last axis is cut into in all, their length, and the length of each axis.
    Private {
        /// The work whose tallies these are, if this one is specialised from it.
        of: &'a Work,
        /// The number of axes.
        axes: usize,
        /// The size of a group, a power of two.
        group: usize,
    },
    /// The user's own groups.
    Groups {
        /// The number of axes.
        axes: usize,
        /// The size of a group in the user's order, if it is to be a constant.
        size: Option<[usize; 3]>,
    },
    /// A reduction. It adds memories: the operation's, the partial results to read, and the results to write. It adds
    /// parameters: the operation's, the identity's leaves, the number of partial results, and those of `Private`.
    Reduce {
        /// The number of axes.
        axes: usize,
        /// The operation.
        combine: &'a Work,
        /// The size of a group, a power of two.
        group: usize,
    },
}

/// What a memory of a kernel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryRole {
    /// The next captured buffer or local memory.
    Captured,
    /// A zeroed buffer of [`LOG_WORDS`](crate::LOG_WORDS) words, for [`Sites::printed`].
    Log,
    /// Local memory with this many bytes for each item of a group.
    Scratch(usize),
}

/// A memory of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct MemoryInfo {
    /// What it is.
    pub role: MemoryRole,
    /// Whether the kernel may write it.
    pub is_written: bool,
}

/// A kernel as SPIR-V.
pub struct Program {
    /// The module. Its entry point is [`ENTRY`](crate::ENTRY).
    pub words: Vec<u32>,
    /// What the entry point takes.
    pub parameters: Vec<Parameter>,
    /// The meaning of its failure records and its log.
    pub sites: Sites,
    /// Whether it may fail.
    pub can_fail: bool,
}

impl Work {
    /// Lowers `kernel` as it is called with `argument`, with no optimisation.
    ///
    /// # Errors
    /// Fails if the kernel does what no device can.
    pub fn new(
        kernel: Kernel,
        argument: &Argument,
        result: Option<&Type>,
        overloads: &[Overload],
    ) -> Result<Self, Error> {
        lower::lower(kernel, argument, result, overloads).map(|f| Self { f })
    }

    /// The same work, optimised.
    ///
    /// # Errors
    /// Fails only on a fault in falx.
    pub fn simplified(&self) -> Result<Self, Error> {
        passes::simplify(self.f.clone()).map(|f| Self { f })
    }

    /// Each of `parts` in turn for one index, with the number that each of its memories has in the whole; new numbers
    /// come in order. It takes all their parameters, and gives the last one's result.
    ///
    /// It means the same as the launches in turn only where its proof shows [`Sharing::Item`] for each memory that one
    /// part writes and another uses.
    ///
    /// # Errors
    /// Fails only on a fault in falx.
    pub fn chain(parts: &[(&Self, &[usize])]) -> Result<Self, Error> {
        Self::join(parts, passes::fuse::chain)
    }

    /// One group that runs a list of one-axis launches of `parts`, whose memories are numbered as for `chain`.
    ///
    /// Its last memory is the list, and its parameter the list's length. Each launch takes
    /// [`step_words`](crate::step_words): the number of its part, the number of its indices, and its parameters.
    ///
    /// # Errors
    /// Fails only on a fault in falx.
    pub fn steps(parts: &[(&Self, &[usize])]) -> Result<Self, Error> {
        Self::join(parts, passes::fuse::steps)
    }

    fn join(parts: &[(&Self, &[usize])], join: fn(&[passes::fuse::Part<'_>]) -> Function) -> Result<Self, Error> {
        let parts: Vec<_> = parts.iter().map(|&(work, numbers)| (&work.f, numbers)).collect();
        passes::simplify(join(&parts)).map(|f| Self { f })
    }

    /// The indices that a work-item takes in [`Shape::Wide`]; 1 if that does not pay.
    pub fn width(&self) -> usize {
        passes::widen::width(&self.f)
    }

    /// Whether a CPU does best with [`WIDEST_LANES`] items side by side.
    pub fn fills_several_vectors(&self) -> bool {
        analysis::lanes(&self.f) == Some(Lanes::SeveralVectors)
    }

    /// The memories that [`Shape::Wide`] moves several elements of at a time, with the size of an element.
    pub fn streams(&self) -> Vec<(usize, usize)> {
        passes::widen::streams(&self.f).into_iter().map(|(memory, ty)| (memory.index(), ty.size())).collect()
    }

    /// The buffers that are only added to atomically, or the like, with no use for their old values.
    pub fn tallies(&self) -> Vec<usize> {
        passes::privatise::tallies(&self.f).into_iter().map(|(memory, ..)| memory.index()).collect()
    }

    /// Where the kernel is written.
    pub fn location(&self) -> Location {
        self.f.location
    }

    /// Whether its floats may be relaxed.
    pub fn is_fast_math(&self) -> bool {
        self.f.fast_math
    }

    /// The places where it can fail or print.
    pub fn sites(&self) -> &Sites {
        &self.f.sites
    }

    /// Whether its items wait for each other.
    pub fn has_barrier(&self) -> bool {
        self.f.uses(|op| matches!(op, Op::Barrier(_)))
    }

    /// Its memories, in order.
    pub fn memories(&self) -> Vec<MemoryInfo> {
        let info = self.f.all_memories().map(|(memory, region)| {
            let role = match region.origin {
                Origin::Log => MemoryRole::Log,
                Origin::Scratch => MemoryRole::Scratch(region.element.size()),
                Origin::Argument(_) | Origin::Promised | Origin::Fixed(_) => MemoryRole::Captured,
            };
            MemoryInfo { role, is_written: self.f.writes(memory) }
        });
        info.collect()
    }

    /// A guess at the instructions that one index runs.
    pub fn cost(&self) -> f32 {
        analysis::cost(&self.f)
    }

    /// The parameters whose values can change a proof.
    pub fn relevant_params(&self) -> Vec<usize> {
        analysis::relevant_params(&self.f)
    }

    /// What holds for a launch over `extent` with these parameters.
    ///
    /// # Errors
    /// Fails if items may race on an enum with fields, which could leave a variant with another's fields.
    pub fn prove(&self, extent: &Extent, params: &[u64]) -> Result<Proof, Error> {
        let proof = analysis::prove(&self.f, extent, params);
        for (region, sharing) in self.f.memories.iter().zip(&proof.sharing) {
            if region.element.can_tear() && !matches!(sharing, Sharing::ReadOnly | Sharing::Item | Sharing::Promised) {
                let memory = if region.space == Space::Local { "local memory" } else { "a buffer" };
                let reason = format!(
                    "this kernel writes {memory} of enums with fields, and two work-items may touch the same one; \
                     index it by the work-item's own id, and read other items' elements in a later kernel"
                );
                return Err(Error::Refused { location: self.f.location, reason });
            }
        }
        Ok(proof)
    }

    /// Each check, and whether `proof` shows that it cannot fail.
    pub fn checks<'a>(&'a self, proof: &'a Proof) -> impl Iterator<Item = (&'a Site, bool)> {
        self.f.instructions().filter_map(|(_, instruction)| match instruction.op {
            Op::Check(site) => Some((&self.f[site], !proof.open.contains(&site))),
            _ => None,
        })
    }

    /// Whether no index of `proof`'s launch can be out of range, even where overflows are not checked.
    pub fn stays_in_bounds(&self, proof: &Proof) -> bool {
        proof.open.iter().all(|&site| !matches!(self.f[site].kind, Kind::Index | Kind::Overflow))
    }

    /// The work without the checks that `proof` proves, and with narrower divisions. It may run only launches whose proof covers that one.
    ///
    /// # Errors
    /// Fails only on a fault in falx.
    pub fn specialise(&self, proof: &Proof) -> Result<Self, Error> {
        passes::simplify(passes::specialise::specialise(&self.f, proof)).map(|f| Self { f })
    }

    /// A module that exports this work as the function `symbol`. The work takes an [`Argument::Pair`] of scalars, of
    /// which the function takes the second only if it is used. It gives one scalar, touches no memory, and has no check
    /// that can fail: they are all left out.
    ///
    /// # Errors
    /// Fails only on a fault in falx.
    pub fn export(&self, symbol: &str) -> Result<Vec<u32>, Error> {
        let unchecked = rewrite(&self.f, |b: &mut Builder, item: Item| match item.op {
            Op::Check(_) => item.args[0],
            _ => item.keep(b),
        });
        let f = passes::finish_export(passes::simplify(unchecked)?)?;
        Ok(emit::export(&f, symbol))
    }

    /// The work for the host's lockstep machine; `None` if it does not suit that.
    ///
    /// # Errors
    /// Fails only on a fault in falx.
    pub fn lockstep(&self, batch: Batch) -> Result<Option<Listing>, Error> {
        lockstep::list(&self.f, batch)
    }

    /// The module for one shape and one device.
    ///
    /// # Errors
    /// Fails if the kernel needs what the device lacks.
    pub fn compile(&self, shape: Shape<'_>, target: &Target) -> Result<Program, Error> {
        // An item that has a group to itself is not in a lane, and the driver vectorises its loops instead.
        let has_neighbours = match shape {
            Shape::Groups { axes, size } => size.is_some_and(|size| size[axes - 1] > 1),
            Shape::Private { group, .. } | Shape::Reduce { group, .. } => group > 1,
            _ => true,
        };
        let in_strips = (target.takes_lane_hints && has_neighbours).then(|| passes::strips::strips(&self.f)).flatten();
        let body = in_strips.as_ref().unwrap_or(&self.f);
        let lanes = match shape {
            _ if !target.takes_lane_hints || in_strips.is_some() => None,
            Shape::Items { .. } => analysis::lanes(body),
            Shape::Reduce { group: WIDEST_LANES, .. } | Shape::Private { group: WIDEST_LANES, .. } => {
                Some(Lanes::SeveralVectors)
            }
            _ => None,
        };
        let (f, axes, group) = match shape {
            Shape::Items { axes, guarded } => {
                let votes = target.takes_lane_hints && lanes != Some(Lanes::One);
                let f = passes::shape::items(body, axes, guarded, target);
                (if votes && !guarded { passes::vote::vote(f) } else { f }, axes, None)
            }
            Shape::Rows { axes, rows } => (passes::shape::rows(body, axes, rows), axes, None),
            Shape::Wide { of } => (passes::widen::widen(body, &passes::widen::streams(&of.f), of.width()), 1, None),
            Shape::Private { of, axes, group } => (
                passes::privatise::privatise(body, &passes::privatise::tallies(&of.f), axes, group),
                1,
                Some([group, 1, 1]),
            ),
            Shape::Groups { axes, size } => {
                let flipped = size.map(|size| std::array::from_fn(|k| if k < axes { size[axes - 1 - k] } else { 1 }));
                (passes::shape::groups(body, axes, size), axes, flipped)
            }
            Shape::Reduce { axes, combine, group } => {
                (passes::reduce::reduce(body, &combine.f, axes, group), 1, Some([group, 1, 1]))
            }
        };
        let f = passes::finish(f, axes, target)?;
        check_features(&f, target)?;
        let (words, parameters) = emit::emit(&f, group, lanes);
        Ok(Program { words, parameters, can_fail: f.uses(|op| op == Op::Claim), sites: f.sites })
    }
}

fn check_features(f: &Function, target: &Target) -> Result<(), Error> {
    for (_, instruction) in f.instructions() {
        let mut types = instruction.args.iter().map(|&arg| f[arg].ty).chain([instruction.ty]);
        if !target.has_f64 && types.any(|ty| ty == Scalar::F64) {
            return Err(Error::Lacking { location: f.first_f64.unwrap_or(f.location), feature: "f64" });
        }
        if !target.has_atomics_64 && matches!(instruction.op, Op::Atomic(..)) && instruction.ty.size() == 8 {
            return Err(Error::Lacking { location: f.location, feature: "64-bit atomics" });
        }
    }
    Ok(())
}

/// The IR as text.
impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.f.fmt(f)
    }
}
