//! Event pools and events.

use super::device::{Context, KERNEL_CLOCK_BITS, check_device};
use super::engine::wait_until;
use super::entry::{Fault, Outcome, put, typed, unextended};
use super::state::{self, Id, State};
use super::ze::*;

struct Pool {
    flags: ze_event_pool_flags_t,
    /// Which indices have an event.
    taken: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Reset,
    /// A command will signal it.
    Promised,
    /// A command that ran between these ticks has signalled it.
    Signalled(u64, u64),
}

pub struct Event {
    pub phase: Phase,
    index: usize,
    pool_flags: ze_event_pool_flags_t,
    signal_scope: ze_event_scope_flags_t,
}

impl State {
    pub fn is_signalled(&mut self, event: Id) -> bool {
        self.get::<Event>(event).is_ok_and(|event| matches!(event.phase, Phase::Signalled(..)))
    }
}

fn synchronize(handle: ze_event_handle_t, timeout: u64) -> Outcome {
    let mut state = state::lock();
    let event = state.get::<Event>(handle)?;
    let status = ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    require!(event.pool_flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE != 0, status, "the pool is not visible to the host");
    require!(event.signal_scope & ZE_EVENT_SCOPE_FLAG_HOST != 0, status, "the signal does not flush to the host");
    require!(timeout == 0 || event.phase != Phase::Reset, status, "no command will signal the event");
    wait_until(state, timeout, |state| state.is_signalled(handle.into()))
}

entry! {
    fn zeEventPoolCreate(
        context: ze_context_handle_t,
        desc: *const ze_event_pool_desc_t,
        count: u32,
        devices: *mut ze_device_handle_t,
        out: *mut ze_event_pool_handle_t,
    ) {
        let desc = typed(desc, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC)?;
        unextended(desc.pNext)?;
        require!(desc.count > 0 && devices.is_null() == (count == 0), ZE_RESULT_ERROR_INVALID_SIZE, "a count is wrong");
        (0..count as usize).try_for_each(|index| check_device(*devices.add(index)))?;
        let mut state = state::lock();
        state.get::<Context>(context)?;
        let pool = Pool { flags: desc.flags, taken: vec![false; desc.count as usize] };
        put(out, state.create(Some(context.into()), pool).handle())?;
    }

    fn zeEventPoolDestroy(pool: ze_event_pool_handle_t) {
        state::lock().destroy::<Pool>(pool)?;
    }

    fn zeEventCreate(handle: ze_event_pool_handle_t, desc: *const ze_event_desc_t, out: *mut ze_event_handle_t) {
        let desc = typed(desc, ZE_STRUCTURE_TYPE_EVENT_DESC)?;
        unextended(desc.pNext)?;
        let (mut state, index) = (state::lock(), desc.index as usize);
        let pool = state.get::<Pool>(handle)?;
        require!(pool.taken.get(index) == Some(&false), ZE_RESULT_ERROR_INVALID_ARGUMENT, "index {index} is not free");
        pool.taken[index] = true;
        let event = Event { phase: Phase::Reset, index, pool_flags: pool.flags, signal_scope: desc.signal };
        put(out, state.create(Some(handle.into()), event).handle())?;
    }

    fn zeEventDestroy(event: ze_event_handle_t) {
        let mut state = state::lock();
        let pool = state.parent(event.into());
        let index = state.destroy::<Event>(event)?.index;
        state.get::<Pool>(pool.expect("an event has a pool"))?.taken[index] = false;
    }

    fn zeEventHostSynchronize(event: ze_event_handle_t, timeout: u64) {
        synchronize(event, timeout)?;
    }

    fn zeEventQueryStatus(event: ze_event_handle_t) {
        synchronize(event, 0)?;
    }

    fn zeEventHostReset(event: ze_event_handle_t) {
        let mut state = state::lock();
        state.get::<Event>(event)?;
        state.require_idle(event.into())?;
        state.get::<Event>(event)?.phase = Phase::Reset;
    }

    fn zeEventQueryKernelTimestamp(event: ze_event_handle_t, out: *mut ze_kernel_timestamp_result_t) {
        let mut state = state::lock();
        let event = state.get::<Event>(event)?;
        let timed = event.pool_flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
        require!(timed, ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT, "the pool records no timestamps");
        let Phase::Signalled(start, end) = event.phase else { return Err(Fault::Status(ZE_RESULT_NOT_READY)) };
        let [kernelStart, kernelEnd] = [start, end].map(|ticks| ticks % (1 << KERNEL_CLOCK_BITS));
        let times = ze_kernel_timestamp_data_t { kernelStart, kernelEnd };
        put(out, ze_kernel_timestamp_result_t { global: times, context: times })?;
    }
}
