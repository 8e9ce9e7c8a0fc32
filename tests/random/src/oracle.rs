//! Runs plain Rust, and catches its panic with the place and the text.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use falx::prelude::*;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Panic {
    /// `None` inside std, where a device names the caller's line instead.
    pub line: Option<u32>,
    pub message: String,
}

thread_local! {
    /// It holds something while the oracle runs on this thread.
    static CAUGHT: Cell<Option<Panic>> = const { Cell::new(None) };
}

fn install_hook() {
    // The host device chains a hook of its own at its first launch, and the two must not race.
    let host = Queue::builder().device(&Device::host()).build();
    host.and_then(|host| host.parallel_for(1, kernel!(|_| ()))?.wait()).expect("the host runs an empty kernel");
    let outer = panic::take_hook();
    panic::set_hook(Box::new(move |info| match CAUGHT.take() {
        Some(_) => CAUGHT.set(Some(Panic {
            line: info.location().filter(|place| !place.file().contains("library/")).map(panic::Location::line),
            message: info.payload_as_str().unwrap_or_default().into(),
        })),
        None => outer(info),
    }));
}

pub(crate) fn catch<T>(plain: impl FnOnce() -> T) -> Result<T, Panic> {
    static HOOK: Once = Once::new();
    HOOK.call_once(install_hook);
    CAUGHT.set(Some(Panic::default()));
    let outcome = panic::catch_unwind(AssertUnwindSafe(plain));
    let caught = CAUGHT.take().unwrap_or_default();
    outcome.map_err(|_| caught)
}
