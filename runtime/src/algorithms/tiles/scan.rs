//! A scan in one pass. The tile goes through local memory, so that each member scans neighbours.

use super::look_back::{board_for, look_back};
use super::team::{MOST_ITEMS, Team, items_of, range_of, tile_at, tiles_for, unrolled};
use crate::algorithms::scan::Scan;
use crate::{Buffer, DeviceCopy, Event, Kernel, Local, NdItem, Queue, Result, device, kernel};

/// An odd number keeps the members of a warp on different banks of local memory.
#[device]
fn odd_items_of<G: Team, T>() -> u32 {
    (items_of::<G, T>() - 1) | 1
}

/// `output` is as long as `input`.
pub(in crate::algorithms) fn scan<G: Team, T: DeviceCopy, C: Kernel<(T, T), T>>(
    queue: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    Scan { identity, combine, is_inclusive }: Scan<'_, T, C>,
) -> Result<Event> {
    let (tiles, warps) = (tiles_for::<G>(input.len(), odd_items_of::<G, T>()), G::WARPS as usize);
    let mut board = board_for(queue, tiles, identity)?;
    // SAFETY: a group writes its own tile. All local memory is written, and then read after a barrier.
    let (mut output, mut stage, mut totals, mut answer) = unsafe {
        let stage = Local::<T>::uninit((G::SIZE * odd_items_of::<G, T>()) as usize);
        (output.disjoint(), stage, Local::<T>::uninit(warps), Local::<T>::uninit(1))
    };
    let kernel = kernel!(|item: NdItem<1>| {
        let (team, items) = (G::of(item), odd_items_of::<G, T>());
        let (len, then) = (G::SIZE * items, |a: T, b: T| combine.call((a, b)));
        let start = item.group_id()[0] * len as usize;
        let tile = tile_at(&input, start, len);
        let mut own = [identity; MOST_ITEMS];
        team.fetch(tile, items, &mut own);
        unrolled(items, |k| stage[team.in_turn(items, k)] = own[k as usize]);
        item.barrier();

        let (first, mut sum) = ((team.member() * items) as usize, identity);
        unrolled(items, |k| sum = then(sum, stage[first + k as usize]));
        let (in_tile, total) = team.scan_members(&mut totals, sum, identity, then);
        let recount =
            |other: usize| tile_at(&input, other * len as usize, len).iter().fold(identity, |a, b| then(a, *b));
        sum = then(look_back(team, &mut board, &mut answer, [identity, total], then, recount), in_tile);
        unrolled(items, |k| {
            let next = then(sum, stage[first + k as usize]);
            stage[first + k as usize] = if is_inclusive { next } else { sum };
            sum = next;
        });
        item.barrier();

        unrolled(items, |k| {
            let at = team.in_turn(items, k);
            if (at as u32) < tile.len() as u32 {
                // SAFETY: the tile lies in the output as it does in the input.
                unsafe { *output.get_unchecked_mut(start + at) = stage[at] };
            }
        });
    });
    queue.parallel_for(range_of::<G>(tiles), kernel)
}
