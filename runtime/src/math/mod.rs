//! The functions of C's math library, for `f32` and `f64`, in device code and on the host.
//!
//! ```
//! use falx::{math, prelude::*};
//!
//! let mut tail = Buffer::<f32>::zeroed(3)?;
//! Queue::new()?.parallel_for(3, kernel!(|i| tail[i] = math::erfc(i as f32)))?;
//! assert!((tail.to_vec()?[2] - 0.004677735).abs() < 1e-8);
//! # Ok::<(), falx::Error>(())
//! ```

use crate::{Float, device};

/// A call of the device's math library, and what the host runs in its place.
macro_rules! __falx_import {
    ($name:literal, $args:expr, $host:expr) => {
        $host
    };
}

macro_rules! imports {
    ($($(#[$doc:meta])* $name:ident $symbol:literal ($($x:ident),*) = $single:path, $double:path;)*) => {$(
        $(#[$doc])*
        #[device]
        #[inline(always)]
        pub fn $name<T: Float>($($x: T),*) -> T {
            __falx_import!(
                $symbol,
                [$($x),*],
                T::from_f64(if size_of::<T>() == 4 { $single($($x.as_f32()),*).into() } else { $double($($x.as_f64()),*) })
            )
        }
    )*};
}

imports! {
    /// The error function.
    erf "erf" (x) = libm::erff, libm::erf;
    /// `1 - erf(x)`, accurate where that is small.
    erfc "erfc" (x) = libm::erfcf, libm::erfc;
}
