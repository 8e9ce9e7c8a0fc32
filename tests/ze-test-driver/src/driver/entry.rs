//! What all entry points share: counting, injected failures, violations, and the checks of pointers.

use super::control;
use super::ze::*;
use parking_lot::Mutex;
use std::ffi::{c_char, c_void};

/// Why a call does not succeed.
pub enum Fault {
    /// What a correct program may meet.
    Status(ze_result_t),
    /// A breach of the specification, which hardware might punish in any way.
    Violation(ze_result_t, String),
}

pub type Outcome<T = ()> = Result<T, Fault>;

/// Returns a violation unless the condition holds.
macro_rules! require {
    ($condition:expr, $status:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::driver::entry::Fault::Violation($status, format!($($message)*)));
        }
    };
}

/// Defines entry points. Their bodies may use `?` and end in `()`.
macro_rules! entry {
    ($(fn $name:ident($($parameter:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[allow(unused_unsafe, clippy::too_many_arguments)]
        pub unsafe extern "C" fn $name($($parameter: $type),*) -> ze_result_t {
            $crate::driver::entry::serve(stringify!($name), || {
                // SAFETY: the bodies follow only their parameters, which the specification has be null or valid.
                unsafe { $body }
                Ok(())
            })
        }
    )*};
}

pub fn serve(name: &'static str, body: impl FnOnce() -> Outcome) -> ze_result_t {
    match control::count_call(name).and_then(|()| body()) {
        Ok(()) => ZE_RESULT_SUCCESS,
        Err(Fault::Status(status)) => status,
        Err(Fault::Violation(status, message)) => {
            control::report(&format!("{name}: {message}"));
            status
        }
    }
}

/// Writes an answer.
///
/// # Safety
/// `out` is null or writable.
pub unsafe fn put<T>(out: *mut T, value: T) -> Outcome {
    require!(!out.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "there is no room for the answer");
    // SAFETY: promised by the caller.
    unsafe { out.write(value) };
    Ok(())
}

/// Answers a query for an array: gives the `length`, and returns as much of the array as is to be filled.
///
/// # Safety
/// `count` is null or valid, and `array` is null or holds `count` items.
pub unsafe fn room<'a, T>(count: *mut u32, array: *mut T, length: usize) -> Outcome<&'a mut [T]> {
    require!(!count.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the count is null");
    // SAFETY: promised by the caller.
    unsafe {
        if *count == 0 || array.is_null() {
            *count = length as u32;
            return Ok(&mut []);
        }
        *count = (*count).min(length as u32);
        Ok(std::slice::from_raw_parts_mut(array, *count as usize))
    }
}

/// Answers a query for bytes.
///
/// # Safety
/// `size` is null or valid, and `out` is null or holds `size` bytes.
pub unsafe fn put_bytes(size: *mut usize, out: *mut u8, bytes: &[u8]) -> Outcome {
    // SAFETY: promised by the caller.
    unsafe {
        if !out.is_null() {
            require!(
                size.as_ref().is_some_and(|size| *size >= bytes.len()),
                ZE_RESULT_ERROR_INVALID_SIZE,
                "too little room"
            );
            out.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        put(size, bytes.len())
    }
}

/// Checks that a descriptor or a structure of properties is there and has the `stype`.
///
/// # Safety
/// `structure` is null or valid, and begins with an `stype`.
pub unsafe fn typed<T: Copy>(structure: *const T, stype: ze_structure_type_t) -> Outcome<T> {
    require!(!structure.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a structure is null");
    // SAFETY: promised by the caller.
    let (found, structure) = unsafe { (*structure.cast::<ze_structure_type_t>(), *structure) };
    require!(found == stype, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the stype is {found:#x} and should be {stype:#x}");
    Ok(structure)
}

/// Checks that a structure has no extension chained to it.
pub fn unextended(next: *const c_void) -> Outcome {
    require!(
        next.is_null(),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "pNext holds an extension that the driver does not list"
    );
    Ok(())
}

/// Text in a zeroed character array.
pub fn chars<const N: usize>(text: &[u8]) -> [c_char; N] {
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0) as c_char)
}

/// Marks a handle as being inside a call that the specification does not allow from two threads at once.
pub struct Exclusive(usize);

static BUSY: Mutex<Vec<usize>> = Mutex::new(Vec::new());

impl Exclusive {
    pub fn enter<T>(handle: *mut T) -> Outcome<Self> {
        let mut busy = BUSY.lock();
        require!(
            !busy.contains(&handle.addr()),
            ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            "two threads use one handle at once"
        );
        busy.push(handle.addr());
        Ok(Self(handle.addr()))
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        BUSY.lock().retain(|handle| *handle != self.0);
    }
}
