//! The names of std that a device knows, and the names of the companions that `#[device]` adds.

use proc_macro2::Ident;
use quote::format_ident;

/// The methods of numbers. None takes a closure or a generic argument.
const NUMBER: &str = "
    abs signum copysign floor ceil round round_ties_even trunc fract sqrt cbrt recip powi powf exp exp2 exp_m1 ln ln_1p
    log log2 log10 hypot sin cos tan asin acos atan atan2 sin_cos sinh cosh tanh asinh acosh atanh mul_add min max clamp
    midpoint rem_euclid div_euclid to_degrees to_radians to_bits is_nan is_infinite is_finite is_normal is_subnormal
    is_sign_positive is_sign_negative total_cmp next_up next_down to_f32 to_f64 to_le_bytes to_be_bytes to_ne_bytes
    pow unsigned_abs abs_diff is_negative is_positive cast_signed cast_unsigned div_ceil next_multiple_of is_multiple_of
    next_power_of_two is_power_of_two ilog2 ilog10 isqrt count_ones count_zeros leading_zeros leading_ones
    trailing_zeros trailing_ones rotate_left rotate_right swap_bytes reverse_bits to_be to_le
    is_ascii_digit is_ascii_hexdigit is_ascii_uppercase is_ascii_lowercase is_ascii_alphabetic
    is_ascii_alphanumeric is_ascii_whitespace to_ascii_uppercase to_ascii_lowercase";

/// What may follow `wrapping_`, `checked_`, `saturating_` and `overflowing_`.
const WITH_POLICY: &str = "add sub mul div rem neg abs shl shr pow add_signed div_euclid rem_euclid";

/// The methods of std's other types, and of falx's own.
const OTHER: &str = "
    then then_some then_with is_lt is_le is_eq is_ne is_ge is_gt
    is_some is_none is_ok is_err is_some_and is_ok_and is_err_and is_none_or unwrap expect unwrap_or unwrap_or_else
    unwrap_or_default map map_err map_or map_or_else and and_then or or_else xor ok err ok_or ok_or_else flatten as_ref
    len is_empty as_slice iter get get_unchecked first last split_first split_last split_at chunks chunks_exact windows
    contains starts_with ends_with partition_point binary_search binary_search_by start end shape row
    by_ref rev filter filter_map flat_map map_while  scan
    take_while skip_while chain copied cloned enumerate zip skip step_by next nth for_each
    fold count sum product reduce min_by max_by min_by_key max_by_key any all find find_map position
    global_id local_id group_id global_range local_range group_range local_index local_len barrier sub_group id size
    lane shuffle ballot __falx_exchange __falx_map_words
    load store compare_exchange fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_min fetch_max";

/// The methods that change what they are called on.
const WRITING: &str = "
    atomic iter_mut get_mut get_unchecked_mut first_mut last_mut split_first_mut split_last_mut split_at_mut chunks_mut
    chunks_exact_mut as_mut_slice as_mut row_mut swap fill reverse copy_from_slice take replace get_or_insert
    get_or_insert_with sort sort_by sort_by_key sort_unstable sort_unstable_by sort_unstable_by_key";

/// The methods of std's traits, which any type may have.
const OF_TRAITS: &str = "clone into try_into into_iter eq ne lt le gt ge cmp partial_cmp call";

/// The methods whose meaning depends on the type of their result.
const TYPED_BY_RESULT: &str =
    "sum product into try_into unwrap_or_default take shuffle __falx_exchange __falx_map_words";

/// Std's functions that have no receiver.
const CONSTRUCTORS: &str = "from_bits from_f32 from_le_bytes from_be_bytes from_ne_bytes";
const FUNCTIONS: &str = "min max swap replace take drop identity black_box from_fn zip once repeat successors";

/// Functions that take nothing and give plain data. They run once, on the host.
const CONSTANT_FUNCTIONS: &str = "size_of align_of";

const PRIMITIVES: &str = "u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 f32 f64 bool";
const STD_TYPES: &str = "Option Result Ordering Ord PartialOrd PartialEq Clone Iterator";

const ALLOCATING_TYPES: &str = "Vec VecDeque Box String Rc Arc HashMap HashSet BTreeMap BTreeSet BinaryHeap";
const ALLOCATING_METHODS: &str = "collect to_vec to_string to_owned into_boxed_slice";

/// Std's traits that a `#[device]` impl can overload, each with the one method that it needs. The position of a pair is
/// its number in expansions.
const OVERLOADS: &str = "
    Add:add Sub:sub Mul:mul Div:div Rem:rem BitAnd:bitand BitOr:bitor BitXor:bitxor Shl:shl Shr:shr
    AddAssign:add_assign SubAssign:sub_assign MulAssign:mul_assign DivAssign:div_assign RemAssign:rem_assign
    BitAndAssign:bitand_assign BitOrAssign:bitor_assign BitXorAssign:bitxor_assign ShlAssign:shl_assign
    ShrAssign:shr_assign PartialEq:eq PartialOrd:partial_cmp Ord:cmp From:from TryFrom:try_from Index:index IndexMut:index_mut Neg:neg Not:not Iterator:next Clone:clone";

/// Std's traits whose impls a device never runs: `Default` runs on the host.
const PASSIVE_TRAITS: &str = "Default Eq Copy";

/// Std's traits that a device cannot call.
const HOST_TRAITS: &str = "Drop Deref DerefMut Display Debug IntoIterator  AsRef AsMut Into";

/// The methods that arrays have themselves. Those of slices come after a trait's.
const OF_ARRAYS: &str = "map as_slice as_mut_slice";

/// The methods that traits of std's prelude take `self` by value for, and that a type may well have by reference.
const PRELUDE_BY_VALUE: &str = "min max clamp count last";

/// The macros of std's prelude that a function would clash with, since `#[device]` declares a macro of its name.
const MACROS: &str = "
    assert cfg column concat dbg env file format include line matches panic print println stringify todo vec write";

fn has(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|each| each == name)
}

pub fn is_number_method(name: &str) -> bool {
    let policy = name.split_once('_').filter(|(policy, _)| has("wrapping checked saturating overflowing", policy));
    has(NUMBER, name) || policy.is_some_and(|(_, rest)| has(WITH_POLICY, rest))
}

pub fn is_trait_method(name: &str) -> bool {
    has(OF_TRAITS, name) || overload_number(name).is_some() && name != "next"
}

pub fn is_std_method(name: &str) -> bool {
    is_number_method(name) || has(OTHER, name) || is_writing_method(name) || is_trait_method(name)
}

macro_rules! lists {
    ($($test:ident: $list:ident),*) => {$(
        pub fn $test(name: &str) -> bool {
            has($list, name)
        }
    )*};
}

lists! {
    is_writing_method: WRITING, is_typed_by_result: TYPED_BY_RESULT, is_constructor: CONSTRUCTORS,
    is_std_function: FUNCTIONS, is_constant_function: CONSTANT_FUNCTIONS, is_primitive: PRIMITIVES,
    is_std_type: STD_TYPES, is_allocating_type: ALLOCATING_TYPES, is_allocating_method: ALLOCATING_METHODS,
    is_passive_trait: PASSIVE_TRAITS, is_host_trait: HOST_TRAITS, is_array_method: OF_ARRAYS, is_std_macro: MACROS,
    is_in_prelude_by_value: PRELUDE_BY_VALUE
}

/// How many arguments a std method gives to the function that it takes last.
pub fn callback_arity(method: &str) -> Option<usize> {
    let unary = "map map_err map_or map_or_else and_then filter filter_map flat_map take_while skip_while for_each any all find find_map \
                 position min_by_key max_by_key is_some_and is_ok_and is_none_or partition_point";
    if has(unary, method) {
        Some(1)
    } else {
        has("fold reduce min_by max_by sort_by sort_unstable_by", method).then_some(2)
    }
}

fn overloads() -> impl Iterator<Item = (&'static str, &'static str)> {
    OVERLOADS.split_ascii_whitespace().filter_map(|pair| pair.split_once(':'))
}

/// The method that a device calls of a std trait.
pub fn overloaded_method(trait_name: &str) -> Option<&'static str> {
    overloads().find(|(name, _)| *name == trait_name).map(|(_, method)| method)
}

/// The trait of the arithmetic operator that has this method.
pub fn operator_trait(method: &str) -> Option<&'static str> {
    overloads()
        .take_while(|(name, _)| !name.ends_with("Assign"))
        .find(|(_, each)| *each == method)
        .map(|(name, _)| name)
}

pub fn overload_number(method: &str) -> Option<usize> {
    overloads().position(|(_, each)| each == method)
}

/// Whether a name starts with a capital, as types, variants and constants do.
pub fn is_capitalised(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(char::is_uppercase)
}

/// What `#[device]` puts beside a method.
#[derive(Clone, Copy)]
pub enum Companion {
    /// Gives the body.
    Describer,
    /// Called in the place of `Type::method(…)`. Rustc's error for an unmarked function shows this name.
    Path,
    /// Called in the place of `value.method(…)`, with this many arguments.
    Method(usize),
    /// Takes its receiver as the method does, and nothing else.
    Borrow,
}

impl Companion {
    pub fn of(self, method: &Ident) -> Ident {
        match self {
            Self::Describer => format_ident!("__falx_describe_{}", method, span = method.span()),
            Self::Path => format_ident!("{}__marked_with_device", method, span = method.span()),
            Self::Method(arity) => format_ident!("__falx_{}_{}", method, arity, span = method.span()),
            Self::Borrow => format_ident!("__falx_borrow_{}", method, span = method.span()),
        }
    }
}
