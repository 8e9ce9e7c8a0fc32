//! Pooled events, and the markers made of them.

use crate::call::{Handle, Owned, get, loader, ready, ze};
use crate::context::Shared;
use falx_level_zero_sys::*;
use falx_plugin::{Result, Timestamps};
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

const POOL_SIZE: u32 = 128;

/// How long a wait stays in the driver. Intel's spins there, so a longer wait sleeps between polls.
const SPIN: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// How often a long wait asks whether the device is still there.
const STATUS_PERIOD: Duration = Duration::from_millis(100);

/// Whether an event records when its command ran, which makes it dearer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Untimed,
    Timed,
}

/// A context's events, for each [`Timing`].
#[derive(Default)]
pub struct Events([Mutex<Stock>; 2]);

/// Events of one kind. They are declared before their pools so that they are destroyed first.
#[derive(Default)]
struct Stock {
    free: Vec<Handle>,
    events: Vec<Owned>,
    pools: Vec<Owned>,
}

impl Stock {
    fn create(&mut self, shared: &Shared, timing: Timing) -> Result<Handle> {
        let (pool, index) = (self.events.len() / POOL_SIZE as usize, self.events.len() as u32 % POOL_SIZE);
        let timed = if timing == Timing::Timed { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timed;
        let pool_desc = ze_event_pool_desc_t { flags, count: POOL_SIZE, ..Default::default() };
        // With the host's scope, a signal makes what the device wrote visible to the host.
        let scope = ZE_EVENT_SCOPE_FLAG_HOST;
        let desc = ze_event_desc_t { index, signal: scope, wait: scope, ..Default::default() };
        // SAFETY: the handles are alive, no other event has this index, and markers keep the stock alive.
        unsafe {
            if pool == self.pools.len() {
                let (context, mut device) = (shared.context.raw(), shared.device.handle.0);
                let created = get(|out| ze!(zeEventPoolCreate(context, &pool_desc, 1, &mut device, out)))?;
                self.pools.push(Owned::new(created, loader().zeEventPoolDestroy));
            }
            let event = get(|out| ze!(zeEventCreate(self.pools[pool].raw(), &desc, out)))?;
            self.events.push(Owned::new(event, loader().zeEventDestroy));
            Ok(Handle(event))
        }
    }
}

/// An event on loan from its context.
pub struct Marker {
    pub event: Handle,
    timing: Timing,
    /// Set when asking about the event failed. The device may still signal it, so it is not lent again.
    in_doubt: AtomicBool,
    reached: AtomicBool,
    shared: Arc<Shared>,
}

impl Marker {
    /// Borrows an event that is not signalled.
    pub fn new(shared: &Arc<Shared>, timing: Timing) -> Result<Self> {
        let mut stock = shared.events.0[timing as usize].lock();
        let event = match stock.free.pop() {
            // SAFETY: a marker is dropped only when no command will signal its event any more.
            Some(event) => unsafe { ze!(zeEventHostReset(event.0)) }.map(|()| event),
            None => stock.create(shared, timing),
        };
        let (event, shared) = (shared.watch(event)?, Arc::clone(shared));
        Ok(Self { event, timing, in_doubt: false.into(), reached: false.into(), shared })
    }

    /// Asks the driver, unless the answer is known. A lost device may signal events whose work it never did.
    fn ask(&self, question: impl FnOnce() -> Result<bool>) -> Result<bool> {
        if self.reached.load(Ordering::Acquire) {
            return Ok(true);
        }
        let answer = self.shared.not_lost().and_then(|()| self.shared.watch(question()));
        match answer {
            Ok(true) => self.reached.store(true, Ordering::Release),
            Ok(false) => {}
            Err(_) => self.in_doubt.store(true, Ordering::Relaxed),
        }
        answer
    }

    fn synchronize(&self, timeout: Duration) -> Result<bool> {
        // SAFETY: the event is alive and visible to the host.
        ready("zeEventHostSynchronize", unsafe {
            (loader().zeEventHostSynchronize)(self.event.0, timeout.as_nanos() as u64)
        })
    }

    fn query(&self) -> Result<bool> {
        // SAFETY: the event is alive and visible to the host.
        ready("zeEventQueryStatus", unsafe { (loader().zeEventQueryStatus)(self.event.0) })
    }

    /// An event of a hung device just stays unsignalled, so only the device's status tells.
    fn device_status(&self) -> Result<()> {
        // SAFETY: the handle is a device's.
        match unsafe { ze!(zeDeviceGetStatus(self.shared.device.handle.0)) } {
            Err(error) if error.kind() == falx_plugin::ErrorKind::DeviceLost => Err(error),
            _ => Ok(()),
        }
    }

    /// Sleeps until `poll` says yes. Each sleep is a small part of the time waited so far.
    fn sleep_until(&self, poll: impl Fn() -> Result<bool>) -> Result<()> {
        let start = Instant::now();
        let mut next_status = STATUS_PERIOD;
        while !self.ask(&poll)? {
            let waited = start.elapsed();
            if waited >= next_status {
                self.ask(|| self.device_status().map(|()| false))?;
                next_status = waited + STATUS_PERIOD;
            }
            std::thread::sleep((waited / 32).min(LONGEST_SLEEP));
        }
        Ok(())
    }
}

impl falx_plugin::Marker for Marker {
    fn is_reached(&self) -> Result<bool> {
        self.ask(|| Ok(self.query()? || self.device_status().map(|()| false)?))
    }

    fn wait(&self) -> Result<()> {
        let waited = match self.ask(|| self.synchronize(SPIN)) {
            Ok(false) => self.sleep_until(|| self.synchronize(Duration::ZERO)),
            other => other.map(drop),
        };
        // After an error the caller frees what the command uses, so let the command end if the device still can.
        waited.inspect_err(|_| drop(self.sleep_until(|| self.query())))
    }

    fn timestamps(&self) -> Result<Timestamps> {
        let mut clock = self.shared.clock.lock();
        // SAFETY: the event and the device are alive, and the pointers are to room for the answers.
        unsafe {
            let command = get(|out| ze!(zeEventQueryKernelTimestamp(self.event.0, out)))?;
            let now = get(|out| ze!(zeDeviceGetGlobalTimestamps(self.shared.device.handle.0, &mut 0, out)))?;
            Ok(clock.place(command.global, now))
        }
    }
}

impl Drop for Marker {
    fn drop(&mut self) {
        if *self.reached.get_mut() || !*self.in_doubt.get_mut() {
            self.shared.events.0[self.timing as usize].lock().free.push(self.event);
        }
    }
}
