//! Immediate command lists.

use super::device::{Context, IS_NEW, QUEUE_GROUPS, QueueGroup, check_device};
use super::engine::{Command, Order, Work, wait_until};
use super::entry::{Exclusive, Outcome, put, typed, unextended};
use super::event::{Event, Phase};
use super::kernel::Launch;
use super::state::{self, Id, State};
use super::ze::*;
use std::ffi::c_void;
use std::time::Instant;

/// `ZE_COMMAND_QUEUE_FLAG_IN_ORDER` of specification 1.7.
const FLAG_IN_ORDER: ze_command_queue_flags_t = 1 << 1;

const UNORDERED: Order = Order { after_earlier: false, before_later: false };

struct List {
    group: &'static QueueGroup,
    in_order: bool,
    synchronous: bool,
}

/// The parameters about events that most appending functions end in: the one to signal, and those to wait for.
type Events = (ze_event_handle_t, u32, *mut ze_event_handle_t);

/// Appends what `prepare` makes. That gets the list's queue group, and adds the objects that the work uses.
///
/// # Safety
/// The array of events is null or as long as its count.
unsafe fn append(
    handle: ze_command_list_handle_t,
    order: Order,
    (signal, count, waits): Events,
    prepare: impl FnOnce(&mut State, &QueueGroup, &mut Vec<Id>) -> Outcome<Work>,
) -> Outcome {
    let _exclusive = Exclusive::enter(handle)?;
    let (mut state, list) = (state::lock(), Id::from(handle));
    let List { group, in_order, synchronous } = *state.get::<List>(list)?;
    state.engine.not_lost()?;
    require!(count == 0 || !waits.is_null(), ZE_RESULT_ERROR_INVALID_SIZE, "the events to wait for are null");
    // SAFETY: promised by the caller.
    let waits: Vec<Id> = (0..count as usize).map(|index| unsafe { *waits.add(index) }.into()).collect();
    for event in &waits {
        state.get_beside::<Event>(*event, list)?;
    }
    let signal = (!signal.is_null()).then(|| Id::from(signal));
    let mut uses: Vec<Id> = waits.iter().copied().chain(signal).chain([list]).collect();
    let work = prepare(&mut state, group, &mut uses)?;
    if let Some(event) = signal {
        let phase = &mut state.get_beside::<Event>(event, list)?.phase;
        require!(
            *phase == Phase::Reset,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "the event is reused without a reset"
        );
        *phase = Phase::Promised;
    }
    let order = if in_order { Order { after_earlier: true, before_later: true } } else { order };
    state.submit(list, Command { work, order, waits, signal, uses, appended: Instant::now() });
    if synchronous { wait_until(state, u64::MAX, |state| state.require_idle(list).is_ok()) } else { Ok(()) }
}

entry! {
    fn zeCommandListCreateImmediate(
        context: ze_context_handle_t,
        device: ze_device_handle_t,
        desc: *const ze_command_queue_desc_t,
        out: *mut ze_command_list_handle_t,
    ) {
        check_device(device)?;
        let desc = typed(desc, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC)?;
        unextended(desc.pNext)?;
        let known = ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY | if *IS_NEW { FLAG_IN_ORDER } else { 0 };
        require!(desc.flags & !known == 0, ZE_RESULT_ERROR_INVALID_ENUMERATION, "unknown flags in {:#x}", desc.flags);
        let (ordinal, index) = (desc.ordinal as usize, desc.index);
        require!(ordinal < QUEUE_GROUPS.len() && index == 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "no queue {ordinal}.{index}");
        let list = List {
            group: &QUEUE_GROUPS[ordinal],
            in_order: desc.flags & FLAG_IN_ORDER != 0,
            synchronous: desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        };
        let mut state = state::lock();
        state.get::<Context>(context)?;
        put(out, state.create(Some(context.into()), list).handle())?;
    }

    fn zeCommandListDestroy(list: ze_command_list_handle_t) {
        state::lock().destroy::<List>(list)?;
    }

    fn zeCommandListHostSynchronize(list: ze_command_list_handle_t, timeout: u64) {
        let mut state = state::lock();
        state.get::<List>(list)?;
        state.engine.not_lost()?;
        wait_until(state, timeout, |state| state.require_idle(list.into()).is_ok())?;
    }

    fn zeCommandListAppendBarrier(list: ze_command_list_handle_t, signal: ze_event_handle_t, count: u32, waits: *mut ze_event_handle_t) {
        // A barrier that has events waits for those alone.
        let order = Order { after_earlier: count == 0, before_later: true };
        append(list, order, (signal, count, waits), |_, _, _| Ok(Work::Nothing))?;
    }

    fn zeCommandListAppendMemoryCopy(
        list: ze_command_list_handle_t,
        to: *mut c_void,
        from: *const c_void,
        size: usize,
        signal: ze_event_handle_t,
        count: u32,
        waits: *mut ze_event_handle_t,
    ) {
        require!(to.addr().abs_diff(from.addr()) >= size, ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "the ranges overlap");
        append(list, UNORDERED, (signal, count, waits), |state, _, uses| {
            let (from, to) = (state.place(from, size, list.into())?, state.place(to, size, list.into())?);
            uses.extend(from.allocation.into_iter().chain(to.allocation));
            Ok(Work::Copy { from, to, size })
        })?;
    }

    fn zeCommandListAppendMemoryFill(
        list: ze_command_list_handle_t,
        to: *mut c_void,
        pattern: *const c_void,
        length: usize,
        size: usize,
        signal: ze_event_handle_t,
        count: u32,
        waits: *mut ze_event_handle_t,
    ) {
        append(list, UNORDERED, (signal, count, waits), |state, group, uses| {
            let fits = !pattern.is_null() && length.is_power_of_two() && length <= group.max_fill_pattern;
            require!(fits, ZE_RESULT_ERROR_INVALID_SIZE, "this queue takes no pattern of {length} bytes");
            let to = state.place(to, size, list.into())?;
            require!(to.allocation.is_some(), ZE_RESULT_ERROR_INVALID_ARGUMENT, "the device cannot reach this memory");
            uses.extend(to.allocation);
            Ok(Work::Fill { to, pattern: std::slice::from_raw_parts(pattern.cast(), length).to_vec(), size })
        })?;
    }

    fn zeCommandListAppendLaunchKernel(
        list: ze_command_list_handle_t,
        kernel: ze_kernel_handle_t,
        groups: *const ze_group_count_t,
        signal: ze_event_handle_t,
        count: u32,
        waits: *mut ze_event_handle_t,
    ) {
        let _exclusive = Exclusive::enter(kernel)?;
        require!(!groups.is_null(), ZE_RESULT_ERROR_INVALID_NULL_POINTER, "the group count is null");
        let groups = [(*groups).groupCountX, (*groups).groupCountY, (*groups).groupCountZ];
        append(list, UNORDERED, (signal, count, waits), |state, group, uses| {
            require!(group.computes, ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE, "a copy engine runs no kernel");
            Launch::prepare(state, kernel.into(), list.into(), groups, uses).map(Work::Launch)
        })?;
    }
}
