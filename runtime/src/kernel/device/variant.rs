//! The builds of one kernel. Each leaves out the checks that some launch has proved, and serves any launch that proves
//! at least those. A build takes a tenth of a second or more, so there are few of them.

use std::sync::Arc;

use falx_compiler::failure::{Kind, Location, Report, Sites};
use falx_compiler::{ENTRY, Parameter, Proof, Shape, Target, WIDE_BYTES, WIDEST_LANES};
use falx_devicelib::{Library, Mode};
use falx_plugin::{FloatAtomics, FloatConfig, FloatFacts, SubGroupKind};
use falx_spirv::Module;
use falx_spirv::status::VALUE_WORDS;
use parking_lot::Mutex;

use super::geometry::{COSTLY, Style};
use crate::kernel::capture::Memory;
use crate::kernel::launch::{Bound, failure};
use crate::kernel::prepared::{Prepared, compile};
use crate::seam::{Describe, DeviceKernel, TargetId};
use crate::{Driver, Failure, Queue, Result};

/// The most builds for one device that are special to some launches. One more may serve all the rest.
const MAX_SPECIAL: usize = 4;
/// The instructions that run with needless checks before a better build has paid for itself.
const WORTH_A_BUILD: f32 = 4e9;

/// The launch shape that a build is for.
#[derive(Clone, Copy)]
pub(in crate::kernel) enum Form {
    Items {
        guarded: bool,
    },
    Wide,
    /// With the rows that a work-item takes.
    Rows(usize),
    /// With the size of a group.
    Private(usize),
    /// With the size of a group, if that is built in.
    Groups(Option<[usize; 3]>),
    /// The operation, and the size of a group.
    Reduce(&'static Prepared, usize),
}

impl Form {
    fn serves(self, wanted: Self) -> bool {
        match (self, wanted) {
            (Self::Items { guarded: a }, Self::Items { guarded: b }) => a == b,
            (Self::Groups(built), Self::Groups(wanted)) => built.is_none() || built == wanted,
            (Self::Reduce(a, a_group), Self::Reduce(b, b_group)) => std::ptr::eq(a, b) && a_group == b_group,
            (Self::Wide, Self::Wide) => true,
            (Self::Private(a), Self::Private(b)) | (Self::Rows(a), Self::Rows(b)) => a == b,
            _ => false,
        }
    }
}

pub(in crate::kernel) struct Variant {
    target: TargetId,
    optimised: bool,
    needs_alignment: bool,
    pub(super) form: Form,
    /// What it relies on; `None` if it has all its checks.
    pub proof: Option<Arc<Proof>>,
    pub kernel: DeviceKernel,
    pub(super) parameters: Vec<Parameter>,
    pub(super) sites: Arc<Sites>,
    pub(super) describe: Option<Arc<dyn Describe>>,
}

#[derive(Default)]
pub(in crate::kernel) struct Variants(Mutex<State>);

#[derive(Default)]
struct State {
    built: Vec<Arc<Variant>>,
    /// The instructions run with needless checks since the last build.
    wasted: f32,
}

impl Variant {
    fn serves(&self, queue: &Queue, bound: &Bound<'_>, form: Form) -> bool {
        self.is_for(queue)
            && self.form.serves(form)
            && (!self.needs_alignment || are_aligned(queue, bound))
            && self.proof.as_ref().is_none_or(|needed| bound.proof.covers(needed))
    }

    fn is_for(&self, queue: &Queue) -> bool {
        self.target == queue.target() && self.optimised == queue.settings().optimize
    }

    fn open_checks(&self) -> usize {
        self.proof.as_ref().map_or(usize::MAX, |proof| proof.open_checks())
    }
}

/// The kernels that have builds.
static WITH_BUILDS: Mutex<Vec<&'static Prepared>> = Mutex::new(Vec::new());

/// Lets go of the builds of all Rust kernels.
pub(crate) fn forget_builds() {
    let kernels = std::mem::take(&mut *WITH_BUILDS.lock());
    kernels.iter().for_each(|prepared| prepared.variants.0.lock().built.clear());
}

impl Variants {
    /// Whether there is a build that can run the launch, with no check that it does not need.
    pub(super) fn has_exact(&self, queue: &Queue, bound: &Bound<'_>, form: Form) -> bool {
        let is_exact = |variant: &Arc<Variant>| {
            let group = bound.extent.local.map_or(1, |size| size.iter().product());
            variant.open_checks() == bound.proof.open_checks()
                && variant.serves(queue, bound, form)
                && group <= variant.kernel.facts().max_group_size
        };
        self.0.lock().built.iter().any(is_exact)
    }

    /// The best build for a launch. It builds one if none will do, or if a better one has come to pay.
    #[inline]
    pub(in crate::kernel) fn choose(&self, queue: &Queue, bound: &Bound<'_>, form: Form) -> Result<Arc<Variant>> {
        let mut state = self.0.lock();
        let special = state.built.iter().filter(|variant| variant.is_for(queue) && variant.proof.is_some());
        let may_specialise = queue.settings().optimize && special.count() < MAX_SPECIAL;
        let serving = state.built.iter().filter(|variant| variant.serves(queue, bound, form));
        if let Some(best) = serving.min_by_key(|variant| variant.open_checks()).cloned() {
            if !may_specialise || best.open_checks() == bound.proof.open_checks() {
                return Ok(best);
            }
            state.wasted += bound.items as f32 * bound.prepared.cost;
            if state.wasted < WORTH_A_BUILD {
                return Ok(best);
            }
        }
        let form = if let (Form::Groups(_), false) = (form, may_specialise) { Form::Groups(None) } else { form };
        let variant = Arc::new(build(queue, bound, form, may_specialise.then(|| bound.proof.clone()))?);
        state.wasted = 0.0;
        if state.built.is_empty() {
            WITH_BUILDS.lock().push(bound.prepared);
        }
        state.built.push(variant.clone());
        Ok(variant)
    }
}

fn are_aligned(queue: &Queue, bound: &Bound<'_>) -> bool {
    bound.arguments.memories.iter().filter_map(Memory::storage).all(|storage| storage.alignment_on(queue) >= WIDE_BYTES)
}

fn target(queue: &Queue, bound: &Bound<'_>, form: Form) -> Target {
    let (facts, optimise) = (queue.device().facts(), queue.settings().optimize);
    let style = Style::of(facts);
    let is_warp = facts.sub_groups == SubGroupKind::Warp;
    let adds =
        |float: &FloatFacts| is_warp || float.atomics.contains(FloatAtomics::GLOBAL_ADD | FloatAtomics::LOCAL_ADD);
    let is_pocl = facts.driver == Driver::Pocl;
    // PoCL runs a sub-group's operations as barriers of the whole group, which only part of it may reach.
    let has_shuffles = facts.sub_groups == SubGroupKind::Native
        && !facts.spirv_versions.is_empty()
        && facts.extensions.contains("cl_intel_subgroups")
        && !is_pocl;
    Target {
        has_f64: facts.f64.is_some(),
        has_atomics_64: facts.int64_atomics,
        has_sub_groups: is_warp || has_shuffles,
        needs_plain_barriers: is_pocl,
        has_ballot: is_warp,
        miscounts_loops: is_warp,
        // Seen on its CPU runtime, which also runs the Level Zero test driver's kernels.
        folds_wrongly: style == Style::ExactCpu
            || facts.vendor.starts_with("Intel") && facts.kind == crate::DeviceKind::Gpu,
        unrolls_loops: optimise && style == Style::Gpu,
        takes_lane_hints: optimise && style == Style::ExactCpu && facts.sub_group_sizes.contains(&WIDEST_LANES),
        has_aligned_buffers: optimise
            && style == Style::Gpu
            && bound.prepared.cost > COSTLY
            && !matches!(form, Form::Reduce(operation, _) if !operation.memories.is_empty())
            && are_aligned(queue, bound),
        shuns_guards: optimise && style == Style::GuardedCpu,
        divides_in_f64: optimise && style != Style::Gpu && facts.f64.is_some(),
        has_native_math: is_warp && queue.settings().devicelib.mode(Library::Math) != Mode::Portable,
        has_fast_fma: facts.f32.config.contains(FloatConfig::FMA),
        adds_f32_atomically: adds(&facts.f32),
        adds_f64_atomically: facts.f64.as_ref().is_some_and(adds),
    }
}

#[cold]
fn build(queue: &Queue, bound: &Bound<'_>, form: Form, proof: Option<Arc<Proof>>) -> Result<Variant> {
    let (optimised, axes, device) = (queue.settings().optimize, bound.axes, target(queue, bound, form));
    let work_of = |prepared: &'static Prepared| if optimised { &prepared.work } else { &prepared.plain };
    let shape = match form {
        Form::Items { guarded } => Shape::Items { axes, guarded },
        Form::Rows(rows) => Shape::Rows { axes, rows },
        Form::Wide => Shape::Wide { of: &bound.prepared.work },
        Form::Private(group) => Shape::Private { of: &bound.prepared.work, axes, group },
        Form::Groups(size) => Shape::Groups { axes, size },
        Form::Reduce(combine, group) => Shape::Reduce { axes, combine: work_of(combine), group },
    };
    let work = work_of(bound.prepared);
    let program = compile(|| match &proof {
        Some(proof) => work.specialise(proof)?.compile(shape, &device),
        None => work.compile(shape, &device),
    })?;
    let kernel = queue.build(&Module::from_words(&program.words)?)?.kernel(ENTRY)?;
    let sites = Arc::new(program.sites);
    let describe = program.can_fail.then(|| Arc::new(Decoder(sites.clone(), work.location())) as _);
    Ok(Variant {
        target: queue.target(),
        optimised,
        needs_alignment: device.has_aligned_buffers,
        form,
        proof,
        kernel,
        parameters: program.parameters,
        sites,
        describe,
    })
}

struct Decoder(Arc<Sites>, Location);

impl Describe for Decoder {
    fn failure(&self, values: &[u64; VALUE_WORDS]) -> Failure {
        failure(self.0.decode(values).unwrap_or_else(|| Report {
            kind: Kind::Panic,
            location: self.1,
            message: "the device's record of this failure is damaged".into(),
            global_id: [0; 3],
            local_id: [0; 3],
        }))
    }
}
