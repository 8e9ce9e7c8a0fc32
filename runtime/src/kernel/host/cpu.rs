//! Compiles code once for each width of vector, and picks the copy that the processor can run.

/// Calls `$define!` with the name and the features of the widest level.
#[cfg(target_arch = "x86_64")]
macro_rules! avx512 {
    ($define:ident) => {
        $define! { avx512: "avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl" "bmi2" "lzcnt" }
    };
}

/// Calls `$define!` with the name and the features of each level, widest first. Debug builds have none.
macro_rules! levels {
    ($define:ident) => {
        #[cfg(all(target_arch = "x86_64", not(debug_assertions)))]
        {
            avx512!($define);
            $define!(avx2: "avx2" "fma" "bmi2" "lzcnt");
        }
    };
}

/// Runs `body`, inlined into a function for the widest vectors that the processor has, and with `is_checked` a constant.
#[inline(always)]
pub(in crate::kernel) fn tuned(is_checked: bool, body: impl FnOnce(bool)) {
    #[allow(unused_macros)]
    macro_rules! call {
        ($level:ident: $($feature:tt)*) => {
            $(#[target_feature(enable = $feature)])*
            fn $level<const IS_CHECKED: bool>(body: impl FnOnce(bool)) {
                body(IS_CHECKED);
            }
            if $(is_x86_feature_detected!($feature))&&* {
                // SAFETY: the processor has these features.
                return unsafe { if is_checked { $level::<true>(body) } else { $level::<false>(body) } };
            }
        };
    }
    levels!(call);
    body(is_checked);
}

#[cfg(target_arch = "x86_64")]
pub(super) fn has_avx512() -> bool {
    macro_rules! detect {
        ($level:ident: $($feature:tt)*) => {
            $(is_x86_feature_detected!($feature))&&*
        };
    }
    avx512!(detect)
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn has_avx512() -> bool {
    false
}

pub(super) type Boxed<A, R> = Box<dyn Fn(&mut A) -> R + Send + Sync>;

/// `body`, inlined into a function for the widest vectors that the processor has.
pub(super) fn boxed<A, R>(body: impl Fn(&mut A) -> R + Send + Sync + 'static) -> Boxed<A, R> {
    #[allow(unused_macros)]
    macro_rules! wrap {
        ($level:ident: $($feature:tt)*) => {
            $(#[target_feature(enable = $feature)])*
            fn $level<A, R>(body: impl Fn(&mut A) -> R + Send + Sync + 'static) -> Boxed<A, R> {
                // A closure has the features of the function that it is written in.
                Box::new(move |argument| body(argument))
            }
            if $(is_x86_feature_detected!($feature))&&* {
                // SAFETY: the processor has these features.
                return unsafe { $level(body) };
            }
        };
    }
    levels!(wrap);
    Box::new(body)
}
