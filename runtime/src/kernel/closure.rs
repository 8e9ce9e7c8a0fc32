//! The value that `kernel!` gives.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use falx_compiler::facts::{self, Instance};

use super::capture::{Arguments, Attachments, Capture, Open};
use super::private::{Slot, any, conjure};

/// A closure that can run on a device: what [`kernel!`](crate::kernel!) makes. It takes an `A` and gives an `R`.
///
/// A function can take one as `impl Kernel<usize, f32>`, and launch it or capture it in a kernel of its own, where
/// [`call`](KernelRef::call) runs it. A closure with several parameters takes them as one tuple.
///
/// ```
/// use falx::prelude::*;
///
/// fn tabulate(queue: &Queue, n: usize, element: impl Kernel<usize, f32>) -> falx::Result<Buffer<f32>> {
///     let mut table = Buffer::zeroed(n)?;
///     queue.parallel_for(n, kernel!(|i| table[i] = element.call(i)))?;
///     Ok(table)
/// }
///
/// let step = 0.5;
/// let table = tabulate(&Queue::new()?, 3, kernel!(|i| i as f32 * step))?;
/// assert_eq!(table.to_vec()?, [0.0, 0.5, 1.0]);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// # Safety
/// Only `kernel!` implements it: the description and the host's code must be the same program.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a kernel that takes `{A}` and gives `{R}`",
    note = "wrap a closure in `kernel!(…)`"
)]
pub unsafe trait Kernel<A, R = ()> {
    #[doc(hidden)]
    type Captures: Capture;
    #[doc(hidden)]
    fn captures(&self) -> &Self::Captures;
    /// The same for all kernels with this code.
    #[doc(hidden)]
    fn code_id() -> TypeId;
    #[doc(hidden)]
    fn describe() -> facts::Kernel;
    #[doc(hidden)]
    fn run(views: &ViewsOf<Self, A, R>, argument: A) -> R;
}

pub type ViewsOf<K, A, R> = <<K as Kernel<A, R>>::Captures as Capture>::View;

/// The captures `C`, the host's copy `H` of the body, and the describer `D`.
pub struct Closure<A, R, C, H, D>(C, PhantomData<fn(A, H, D) -> R>);

/// A closure's type while `kernel!` puts it together.
pub struct Signature<A, R>(Slot<(A, R)>);

pub struct Parts<K>(K);

impl<A, R> Clone for Signature<A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A, R> Copy for Signature<A, R> {}

#[allow(missing_docs, clippy::new_without_default)]
impl<A, R> Signature<A, R> {
    #[inline(always)]
    pub fn new() -> Self {
        Self(Slot::new())
    }

    pub fn argument(self) -> A {
        any()
    }

    pub fn result(self) -> R {
        any()
    }

    pub fn expected<C, H, D>(self) -> Closure<A, R, C, H, D> {
        any()
    }

    #[inline(always)]
    pub fn parts<C: Capture, H, D>(self, captures: C, _host: H, _describer: D) -> Parts<Closure<A, R, C, H, D>>
    where
        H: Fn(&C::View, A) -> R + Copy,
        D: Fn(Self, Slot<C::View>) -> (Instance, bool) + Copy,
    {
        Parts(Closure(captures, PhantomData))
    }
}

impl<K> Parts<K> {
    /// # Safety
    /// The host's copy and the describer are the same code.
    #[inline(always)]
    pub unsafe fn finish(self) -> K {
        self.0
    }
}

// SAFETY: a `Closure` comes only from `Parts::finish`, whose caller vouches for it.
unsafe impl<A, R, C: Capture, H, D> Kernel<A, R> for Closure<A, R, C, H, D>
where
    H: Fn(&C::View, A) -> R + Copy,
    D: Fn(Signature<A, R>, Slot<C::View>) -> (Instance, bool) + Copy,
{
    type Captures = C;

    fn captures(&self) -> &C {
        &self.0
    }

    fn code_id() -> TypeId {
        typeid::of::<D>()
    }

    fn describe() -> facts::Kernel {
        let (instance, fast_math) = conjure::<D>()(Signature::new(), Slot::new());
        let (mut captures, name) = (Vec::new(), type_name::<D>().trim_end_matches("::{{closure}}"));
        C::describe(&mut captures);
        facts::Kernel { instance: Instance { name, ..instance }, captures, fast_math }
    }

    #[inline(always)]
    fn run(views: &C::View, argument: A) -> R {
        conjure::<H>()(views, argument)
    }
}

// SAFETY: it is the kernel that it refers to.
unsafe impl<A, R, K: Kernel<A, R>> Kernel<A, R> for &K {
    type Captures = K::Captures;

    fn captures(&self) -> &K::Captures {
        K::captures(self)
    }

    fn code_id() -> TypeId {
        K::code_id()
    }

    fn describe() -> facts::Kernel {
        K::describe()
    }

    #[inline(always)]
    fn run(views: &ViewsOf<K, A, R>, argument: A) -> R {
        K::run(views, argument)
    }
}

/// A kernel inside another kernel that has captured it.
pub struct KernelRef<K: Kernel<A, R>, A, R>(ViewsOf<K, A, R>);

impl<K: Kernel<A, R>, A, R> KernelRef<K, A, R> {
    /// Runs it for `argument`, as part of the calling work-item.
    #[inline(always)]
    pub fn call(&self, argument: A) -> R {
        K::run(&self.0, argument)
    }
}

impl<K: Kernel<A, R>, A, R> Clone for KernelRef<K, A, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: Kernel<A, R>, A, R> Copy for KernelRef<K, A, R> {}

impl<K: Kernel<A, R>, A, R> Open for KernelRef<K, A, R> {
    type Opened<'v>
        = &'v Self
    where
        Self: 'v;

    #[inline(always)]
    fn open(&self) -> &Self {
        self
    }
}

/// Holds a captured kernel.
pub struct Nested<'a, K, A, R>(pub(super) &'a K, pub(super) Slot<(A, R)>);

impl<K: Kernel<A, R>, A, R> Capture for Nested<'_, K, A, R> {
    type View = KernelRef<K, A, R>;

    fn describe(into: &mut Vec<facts::Capture>) {
        into.push(facts::Capture::Kernel(Box::new(K::describe())));
    }

    fn bind<'s>(&'s self, arguments: &mut Arguments<'s>) {
        self.0.captures().bind(arguments);
    }

    fn view(&self) -> Self::View {
        KernelRef(self.0.captures().view())
    }

    #[inline(always)]
    unsafe fn attach(view: &mut Self::View, memories: &mut Attachments<'_>) {
        // SAFETY: the caller's promise covers the inner kernel's captures.
        unsafe { K::Captures::attach(&mut view.0, memories) }
    }
}
