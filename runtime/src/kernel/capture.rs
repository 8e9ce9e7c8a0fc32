//! How a kernel holds what it captures: described for the compiler, bound as arguments, and viewed on the host.
#![allow(missing_docs)]

use std::alloc::Layout;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use falx_compiler::facts::{self, Space};
use smallvec::SmallVec;

use super::closure::Nested;
use super::data::Leaves;
use super::private::{Slot, any, function_item};
use super::view::{Raw, ReadWrite};
use super::{DeviceCopy, Input, Kernel, Local};
use crate::Buffer;
use crate::seam::Storage;

/// A memory that a kernel is launched with.
#[derive(Clone)]
pub(crate) enum Memory<'s> {
    Buffer(Cow<'s, Storage>),
    /// Local memory for this many elements of this layout.
    Local(usize, Layout),
}

impl Memory<'_> {
    pub(super) fn storage(&self) -> Option<&Storage> {
        if let Self::Buffer(storage) = self { Some(storage) } else { None }
    }

    pub(super) fn into_owned(self) -> Memory<'static> {
        match self {
            Self::Buffer(storage) => Memory::Buffer(Cow::Owned(storage.into_owned())),
            Self::Local(len, element) => Memory::Local(len, element),
        }
    }
}

/// The memories and the parameters of one launch, in the compiler's order.
#[derive(Clone, Default)]
pub struct Arguments<'s> {
    pub(crate) memories: SmallVec<[Memory<'s>; 4]>,
    pub(crate) params: Leaves,
}

/// What the host's views are filled in with.
pub struct Attachments<'m> {
    /// The address of each memory.
    pub(super) pointers: std::slice::Iter<'m, *mut u8>,
    /// Whether an index may be out of range.
    pub(super) is_checked: bool,
    /// Whether one thread runs the whole launch.
    pub(super) is_serial: bool,
}

impl Attachments<'_> {
    #[inline(always)]
    pub(super) fn next(&mut self) -> *mut u8 {
        self.pointers.next().copied().unwrap_or_default()
    }
}

pub trait Capture {
    /// What the host's copy of the body is given. It holds no borrow, and so may outlive the capture.
    type View: Copy;
    /// Whether a device can tell how its memory is laid out.
    const HAS_LAYOUT: bool = true;
    fn describe(into: &mut Vec<facts::Capture>);
    fn bind<'s>(&'s self, arguments: &mut Arguments<'s>);
    fn view(&self) -> Self::View;

    /// # Safety
    /// `memories` holds the address of each memory that `bind` named, valid for as long as the view is used.
    #[inline(always)]
    unsafe fn attach(_view: &mut Self::View, _memories: &mut Attachments<'_>) {}
}

/// Gives a view the type that the body sees.
pub trait Open {
    type Opened<'v>
    where
        Self: 'v;
    fn open(&self) -> Self::Opened<'_>;
}

impl Capture for () {
    type View = ();
    fn describe(_: &mut Vec<facts::Capture>) {}
    fn bind<'s>(&'s self, _: &mut Arguments<'s>) {}
    fn view(&self) {}
}

impl<First: Capture, Rest: Capture> Capture for (First, Rest) {
    type View = (First::View, Rest::View);

    fn describe(into: &mut Vec<facts::Capture>) {
        First::describe(into);
        Rest::describe(into);
    }

    fn bind<'s>(&'s self, arguments: &mut Arguments<'s>) {
        self.0.bind(arguments);
        self.1.bind(arguments);
    }

    fn view(&self) -> Self::View {
        (self.0.view(), self.1.view())
    }

    #[inline(always)]
    unsafe fn attach(view: &mut Self::View, memories: &mut Attachments<'_>) {
        // SAFETY: the memories are in the order of `bind`.
        unsafe { (First::attach(&mut view.0, memories), Rest::attach(&mut view.1, memories)) };
    }
}

/// Whether a captured `T` goes to a device as a buffer. Devices allow as little as 1 KB of parameters, and each work-item
/// would copy them to index them.
const fn is_table<T: DeviceCopy>() -> bool {
    T::LEAVES > 64 && T::HAS_LAYOUT
}

fn describe_data<T: DeviceCopy>() -> facts::Capture {
    (if is_table::<T>() { facts::Capture::Table } else { facts::Capture::Value })(T::device_type())
}

fn bind_data<T: DeviceCopy>(value: &T, arguments: &mut Arguments<'_>) {
    if const { is_table::<T>() } {
        arguments.memories.push(Memory::Buffer(Cow::Owned(Buffer::from([*value]).storage().clone())));
    } else {
        value.write_leaves(&mut arguments.params);
    }
}

/// Holders that are their own view: a copy of the captured value.
macro_rules! copies {
    ($($(#[$doc:meta])* $holder:ident<T: $bound:path> => $opened:ty, $open:expr, $describe:expr, $bind:expr, $is_memory:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $holder<T>(pub(super) T);

        impl<T: $bound> Capture for $holder<T> {
            type View = Self;

            fn describe(into: &mut Vec<facts::Capture>) {
                into.push($describe);
            }

            fn bind<'s>(&'s self, arguments: &mut Arguments<'s>) {
                $bind(&self.0, arguments);
            }

            fn view(&self) -> Self {
                *self
            }

            #[inline(always)]
            unsafe fn attach(_: &mut Self, memories: &mut Attachments<'_>) {
                if $is_memory {
                    memories.next();
                }
            }
        }

        impl<T: Copy> Open for $holder<T> {
            type Opened<'v> = $opened where T: 'v;

            #[inline(always)]
            fn open(&self) -> Self::Opened<'_> {
                $open(&self.0)
            }
        }
    )*};
}

copies! {
    /// Plain data.
    Value<T: DeviceCopy> => T, Clone::clone, describe_data::<T>(), bind_data, is_table::<T>();
    /// Plain data that was captured as a reference.
    Reference<T: DeviceCopy> => &'v T, std::convert::identity, facts::Capture::Reference(Box::new(describe_data::<T>())), bind_data, is_table::<T>();
    /// A function, which must be a device function by the time it is called.
    Function<T: Copy> => T, Clone::clone, facts::Capture::Function(function_item::<T>()), |_, _| (), false;
}

/// The host's view of a memory.
pub trait SliceView: Copy {
    type Element: DeviceCopy;
    fn from_raw(raw: Raw<Self::Element>) -> Self;
    fn raw(&mut self) -> &mut Raw<Self::Element>;
}

/// A buffer, or if `LOCAL` a piece of local memory, that the body sees as a `V`. If `PROMISED`, the program answers
/// for its races and its first contents.
pub struct Slice<'a, V, const LOCAL: bool = false, const PROMISED: bool = false> {
    storage: Option<Cow<'a, Storage>>,
    len: usize,
    view: Slot<V>,
}

impl<'a, V: SliceView> Slice<'a, V> {
    pub(super) fn of(buffer: &'a Buffer<V::Element>) -> Self {
        Self { storage: Some(Cow::Borrowed(buffer.storage())), len: buffer.len(), view: Slot::new() }
    }

    /// The same without the borrow, which a witness must then hold.
    pub(super) fn detached<'any>(self) -> Slice<'any, V> {
        Slice { storage: self.storage.map(|storage| Cow::Owned(storage.into_owned())), len: self.len, view: self.view }
    }
}

impl<V: SliceView> Slice<'_, V, true> {
    pub(super) fn local(len: usize) -> Self {
        Self { storage: None, len, view: Slot::new() }
    }
}

impl<'a, V, const LOCAL: bool> Slice<'a, V, LOCAL> {
    pub(super) fn promised(self) -> Slice<'a, V, LOCAL, true> {
        Slice { storage: self.storage, len: self.len, view: self.view }
    }
}

impl<V: SliceView, const LOCAL: bool, const PROMISED: bool> Capture for Slice<'_, V, LOCAL, PROMISED> {
    type View = V;
    const HAS_LAYOUT: bool = V::Element::HAS_LAYOUT;

    fn describe(into: &mut Vec<facts::Capture>) {
        let capture = if PROMISED { facts::Capture::Promised } else { facts::Capture::Slice };
        into.push(capture(if LOCAL { Space::Local } else { Space::Global }, V::Element::device_type()));
    }

    fn bind<'s>(&'s self, arguments: &mut Arguments<'s>) {
        let local = Memory::Local(self.len, Layout::new::<V::Element>());
        arguments
            .memories
            .push(self.storage.as_deref().map_or(local, |storage| Memory::Buffer(Cow::Borrowed(storage))));
        arguments.params.push(self.len as u64);
    }

    fn view(&self) -> V {
        V::from_raw(Raw::unattached(self.len))
    }

    #[inline(always)]
    unsafe fn attach(view: &mut V, memories: &mut Attachments<'_>) {
        view.raw().attach(memories);
    }
}

/// What a kernel can capture to read. `How` tells apart impls that rustc could not show to be disjoint.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot capture a `{Self}`",
    label = "this lives on the host",
    note = "a kernel captures buffers, views, local memory, reduced values, other kernels and `DeviceCopy` values",
    note = "put a `Vec` or a slice into a `Buffer`; derive `DeviceCopy` for a struct, or name only its fields"
)]
pub trait Readable<'a, How> {
    type Holder: Capture;
    fn hold(&'a self) -> Self::Holder;
}

/// One of falx's own types, or a pointer to one.
pub trait Source {
    type Holder<'a>: Capture
    where
        Self: 'a;
    fn source(&self) -> Self::Holder<'_>;
}

impl<T: DeviceCopy> Source for Buffer<T> {
    type Holder<'a> = Slice<'a, Input<T>>;

    fn source(&self) -> Self::Holder<'_> {
        Slice::of(self)
    }
}

impl<T: DeviceCopy> Source for Local<T> {
    type Holder<'a> = Slice<'a, Input<T>, true>;

    fn source(&self) -> Self::Holder<'_> {
        Slice::local(self.len())
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<S: Source> Source for $pointer {
            type Holder<'a> = S::Holder<'a> where Self: 'a;

            fn source(&self) -> Self::Holder<'_> {
                S::source(self)
            }
        }

        impl<S: Undecidable> Undecidable for $pointer {
            type Holder = S::Holder;

            fn detach(&self) -> S::Holder {
                S::detach(self)
            }
        }
    )*};
}

pointers!(&S, &mut S, Box<S>, Arc<S>);

macro_rules! readable {
    ($([$($generics:tt)*] $ty:ty, $how:ty => $holder:ty, $hold:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, $($generics)*> Readable<'a, $how> for $ty {
            type Holder = $holder;

            #[inline(always)]
            fn hold(&'a self) -> $holder {
                $hold(self)
            }
        }
    )*};
}

readable! {
    [S: Source + 'a] S, [(); 0] => S::Holder<'a>, S::source;
    [T: DeviceCopy] T, [(); 1] => Value<T>, |value: &T| Value(*value);
    [T: DeviceCopy] &T, [(); 2] => Reference<T>, |value: &&T| Reference(**value);
    [T: DeviceCopy] &mut T, [(); 2] => Reference<T>, |value: &&mut T| Reference(**value);
    [K: Kernel<A, R> + 'a, A, R] K, (A, R) => Nested<'a, K, A, R>, |kernel| Nested(kernel, Slot::new());
    [F: Fn(A) -> R + Copy, A, R] F, fn(A) -> R => Function<F>, |f: &F| Function(*f);
    [F: Fn(A, B) -> R + Copy, A, B, R] F, fn(A, B) -> R => Function<F>, |f: &F| Function(*f);
    [F: Fn(A, B, C) -> R + Copy, A, B, C, R] F, fn(A, B, C) -> R => Function<F>, |f: &F| Function(*f);
}

const fn require_layout<C: Capture>() {
    assert!(C::HAS_LAYOUT, "a kernel's memory cannot hold an `Option`, a `Result`, or an enum without a `#[repr]`");
}

#[inline(always)]
pub fn read<'a, How, T: Readable<'a, How> + ?Sized>(captured: &'a T) -> T::Holder {
    const { require_layout::<T::Holder>() };
    captured.hold()
}

/// Borrows a variable mutably, or reborrows it if it is a mutable reference, as a closure would.
pub trait Reborrow {
    #[inline(always)]
    fn __falx_reborrow(&mut self) -> &mut Self {
        self
    }
}

impl<T: ?Sized> Reborrow for T {}

#[diagnostic::on_unimplemented(
    message = "a kernel cannot write to a `{Self}`",
    label = "the kernel writes this",
    note = "a kernel writes a `Buffer`, a `ViewMut` or `Local` memory that it can borrow mutably",
    note = "anything else that it captures is a copy; to change it, copy it to a `let mut` inside the kernel"
)]
pub trait Writable {
    type Holder<'a>: Capture
    where
        Self: 'a;
    fn sink(&mut self) -> Self::Holder<'_>;
}

impl<T: DeviceCopy> Writable for Buffer<T> {
    type Holder<'a> = Slice<'a, ReadWrite<T>>;

    fn sink(&mut self) -> Self::Holder<'_> {
        Slice::of(self)
    }
}

impl<T: DeviceCopy> Writable for Local<T> {
    type Holder<'a> = Slice<'a, ReadWrite<T>, true>;

    fn sink(&mut self) -> Self::Holder<'_> {
        Slice::local(self.len())
    }
}

impl<W: Writable> Writable for &mut W {
    type Holder<'a>
        = W::Holder<'a>
    where
        Self: 'a;

    fn sink(&mut self) -> Self::Holder<'_> {
        W::sink(self)
    }
}

#[inline(always)]
pub fn write<T: Writable + ?Sized>(captured: &mut T) -> T::Holder<'_> {
    const { require_layout::<T::Holder<'_>>() };
    captured.sink()
}

/// What a kernel can capture where only rustc can tell whether it is written.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot index a captured `{Self}`",
    note = "put the data into a `Buffer`"
)]
pub trait Undecidable {
    /// It holds no borrow.
    type Holder: Capture;
    fn detach(&self) -> Self::Holder;
}

impl<T: DeviceCopy> Undecidable for Buffer<T> {
    type Holder = Slice<'static, ReadWrite<T>>;

    fn detach(&self) -> Self::Holder {
        Slice::of(self).detached()
    }
}

impl<T: DeviceCopy> Undecidable for Local<T> {
    type Holder = Slice<'static, ReadWrite<T>, true>;

    fn detach(&self) -> Self::Holder {
        Slice::local(self.len())
    }
}

impl<T: DeviceCopy, const N: usize> Undecidable for [T; N] {
    type Holder = Value<Self>;

    fn detach(&self) -> Value<Self> {
        Value(*self)
    }
}

/// A holder, and the type of a closure that borrows what it holds as the kernel uses it.
pub struct Witnessed<H, W>(H, PhantomData<W>);

pub fn undecided<T: Undecidable + ?Sized>(captured: &T) -> Witnessed<T::Holder, ()> {
    Witnessed(captured.detach(), PhantomData)
}

impl<H> Witnessed<H, ()> {
    pub fn with<W>(self, _witness: W) -> Witnessed<H, W> {
        Witnessed(self.0, PhantomData)
    }
}

impl<H: Capture, W> Capture for Witnessed<H, W> {
    type View = H::View;

    fn describe(into: &mut Vec<facts::Capture>) {
        H::describe(into);
    }

    fn bind<'s>(&'s self, arguments: &mut Arguments<'s>) {
        self.0.bind(arguments);
    }

    fn view(&self) -> H::View {
        self.0.view()
    }

    #[inline(always)]
    unsafe fn attach(view: &mut H::View, memories: &mut Attachments<'_>) {
        // SAFETY: the caller's promise is passed on.
        unsafe { H::attach(view, memories) }
    }
}

/// The index in a witness, which never runs.
pub struct AnyIndex;

macro_rules! witnessed {
    ($([$($generics:tt)*] $ty:ty $(, $is_mutable:ident)?;)*) => {$(
        #[doc(hidden)]
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Index<AnyIndex> for $ty {
            type Output = T;

            fn index(&self, _: AnyIndex) -> &T {
                any()
            }
        }
        witnessed!(@ $($is_mutable)? [$($generics)*] $ty);
    )*};
    (@ [$($generics:tt)*] $ty:ty) => {};
    (@ mutable [$($generics:tt)*] $ty:ty) => {
        #[doc(hidden)]
        impl<$($generics)*> IndexMut<AnyIndex> for $ty {
            fn index_mut(&mut self, _: AnyIndex) -> &mut T {
                any()
            }
        }
    };
}

witnessed! {
    [T: DeviceCopy] Buffer<T>, mutable;
    [T: DeviceCopy] Local<T>, mutable;
    [T: DeviceCopy, const N: usize] super::ViewMut<'_, T, N>, mutable;
    [T: DeviceCopy, const N: usize] super::View<'_, T, N>;
    [T] [T];
}
