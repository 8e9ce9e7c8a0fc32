//! The device functions and operator impls that generic code can name only by their types.

use std::any::{TypeId, type_name};
use std::sync::LazyLock;

use falx_compiler::facts::{Describe, FunctionItem, Overload};

use super::Slot;

pub enum Registration {
    /// A free function that is not generic, by the type of its item.
    Function(fn() -> (TypeId, Describe)),
    /// The instances of an impl of one of std's traits.
    Overloads(fn() -> Vec<Option<Overload>>),
}

inventory::collect!(Registration);

/// An impl with its type parameter, if it has one, set to `T`.
pub trait ImplFor<T> {
    fn overload() -> Overload;
}

pub struct Implementor<I, T>(pub Slot<(I, T)>);

#[doc(hidden)]
#[macro_export]
macro_rules! __falx_register_overloads {
    ($marker:ty: $($instance:ty),*) => {
        $crate::__private::submit!($crate::__private::Registration::Overloads(|| {
            use $crate::__private::{Implementor, Slot, probes::*};
            ::std::vec![$((&&Implementor::<$marker, $instance>(Slot::new())).registered()),*]
        }));
    };
}

pub(in crate::kernel) fn overloads() -> &'static [Overload] {
    static ALL: LazyLock<Vec<Overload>> = LazyLock::new(|| {
        let lists = inventory::iter::<Registration>().filter_map(|registration| match registration {
            Registration::Overloads(list) => Some(list()),
            Registration::Function(_) => None,
        });
        lists.flatten().flatten().collect()
    });
    &ALL
}

pub(in crate::kernel) fn function_item<F>() -> FunctionItem {
    let describe = inventory::iter::<Registration>().find_map(|registration| match registration {
        Registration::Function(entry) => {
            Some(entry()).filter(|(id, _)| *id == typeid::of::<F>()).map(|(_, found)| found)
        }
        Registration::Overloads(_) => None,
    });
    FunctionItem { path: type_name::<F>(), describe }
}
