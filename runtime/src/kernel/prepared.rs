//! A kernel's code, lowered once for the life of the process, with the proofs of its latest launches.

use std::any::TypeId;
use std::sync::Arc;

use falx_compiler::types::Type;
use falx_compiler::{Argument, Extent, MemoryInfo, Proof, Work, facts};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::batch::Habits;
use super::device::Variants;
use super::host::Programs;
use super::private::overloads;
use crate::{Error, Result};

/// The proofs that a kernel keeps, for loops that alternate between a few launches.
const PROOFS: usize = 8;
/// The compiler recurses as deep as the kernel's code is nested, with its calls inlined.
const COMPILER_STACK: usize = 256 << 20;

/// A kernel's description, its argument and the type of its result, if that is kept.
pub(super) type Recipe = (facts::Kernel, Argument, Option<Type>);

pub(super) struct Proved {
    extent: Extent,
    params: SmallVec<[u64; 8]>,
    proof: Arc<Proof>,
}

pub(super) struct Prepared {
    /// As it was lowered, for queues that do not optimise.
    pub plain: Work,
    pub work: Work,
    pub memories: Vec<MemoryInfo>,
    /// A guess at the instructions that one index runs.
    pub cost: f32,
    pub has_barrier: bool,
    /// Whether a CPU does best with several vectors of items side by side.
    pub fills_several_vectors: bool,
    /// Its function and line, for traces.
    pub name: String,
    pub variants: Variants,
    pub programs: Programs,
    pub habits: Habits,
    /// The indices that a GPU's work-item should take, and the memories that it then moves several elements of.
    pub width: usize,
    pub streams: Vec<(usize, usize)>,
    pub tallies: Vec<usize>,
    pub relevant: Vec<usize>,
    pub proofs: Mutex<Vec<Proved>>,
}

/// Runs a step of the compiler on a stack that is large enough for any kernel.
pub(crate) fn compile<T: Send>(step: impl FnOnce() -> Result<T, falx_compiler::Error> + Send) -> Result<T> {
    let _span = tracing::debug_span!("compile").entered();
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("falx compiler".into()).stack_size(COMPILER_STACK);
        let thread =
            thread.spawn_scoped(scope, step).map_err(|_| Error::OutOfMemory { bytes: COMPILER_STACK as u128 })?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?)
    })
}

impl Prepared {
    /// The kernel whose code has this id.
    #[inline]
    pub(super) fn of(id: TypeId, recipe: fn() -> Recipe) -> Result<&'static Self> {
        static ALL: RwLock<FxHashMap<TypeId, &Prepared>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
        if let Some(prepared) = ALL.read().get(&id) {
            return Ok(prepared);
        }
        let (plain, work) = compile(|| {
            let (kernel, argument, result) = recipe();
            let plain = Work::new(kernel, &argument, result.as_ref(), overloads())?;
            plain.simplified().map(|work| (plain, work))
        })?;
        Ok(ALL.write().entry(id).or_insert_with(|| Box::leak(Box::new(Self::new(plain, work)))))
    }

    pub(super) fn new(plain: Work, work: Work) -> Self {
        let location = work.location();
        Self {
            memories: plain.memories(),
            cost: work.cost().max(1.0),
            has_barrier: plain.has_barrier(),
            fills_several_vectors: work.fills_several_vectors(),
            name: format!("{}:{}", location.function, location.line),
            variants: Variants::default(),
            programs: Programs::default(),
            habits: Habits::default(),
            width: work.width(),
            streams: work.streams(),
            tallies: work.tallies(),
            relevant: work.relevant_params(),
            proofs: Mutex::default(),
            plain,
            work,
        }
    }

    /// What holds for a launch with these values.
    #[inline]
    pub(super) fn prove(&self, extent: &Extent, params: &[u64]) -> Result<Arc<Proof>> {
        let relevant = || self.relevant.iter().map(|&k| params[k]);
        let mut proofs = self.proofs.lock();
        if let Some(known) =
            proofs.iter().rfind(|known| known.extent == *extent && relevant().eq(known.params.iter().copied()))
        {
            return Ok(known.proof.clone());
        }
        let proof = Arc::new(self.work.prove(extent, params)?);
        if proofs.len() == PROOFS {
            proofs.remove(0);
        }
        proofs.push(Proved { extent: *extent, params: relevant().collect(), proof: proof.clone() });
        Ok(proof)
    }
}
