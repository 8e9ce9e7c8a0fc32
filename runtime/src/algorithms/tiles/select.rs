//! Stream compaction in one pass. The elements stay in registers, and ballots tell each its place.

use super::look_back::{board_for, look_back};
use super::team::{MOST_ITEMS, Team, items_of, range_of, tile_at, tiles_for, unrolled};
use crate::{Buffer, DeviceCopy, Event, Kernel, Local, NdItem, Queue, Result, kernel};

/// `output` is as long as `input`.
pub(in crate::algorithms) fn select<G: Team, T: DeviceCopy>(
    queue: &Queue,
    input: &Buffer<T>,
    output: &mut Buffer<T>,
    count: &mut Buffer<u64>,
    keep: impl Kernel<T, bool>,
) -> Result<Event> {
    let (tiles, warps) = (tiles_for::<G>(input.len(), items_of::<G, T>()), G::WARPS as usize);
    let mut board = board_for(queue, tiles, 0usize)?;
    // SAFETY: local memory is written, and then read after a barrier.
    let (mut totals, mut answer) = unsafe { (Local::<u32>::uninit(warps), Local::<usize>::uninit(1)) };
    // SAFETY: each kept element has a place of its own, and one member of the last group writes the count.
    let (mut output, mut count) = unsafe { (output.disjoint(), count.disjoint()) };
    let kernel = kernel!(|item: NdItem<1>| {
        let (team, items, [number]) = (G::of(item), items_of::<G, T>(), item.group_id());
        let len = G::SIZE * items;
        let tile = tile_at(&input, number * len as usize, len);
        let Some(&padding) = input.first() else {
            if team.member() == 0 {
                count[0] = 0;
            }
            return;
        };
        let (mut own, mut marks) = ([padding; MOST_ITEMS], 0u64);
        team.fetch(tile, items, &mut own);
        unrolled(items, |k| {
            marks |= u64::from((team.in_turn(items, k) as u32) < tile.len() as u32 && keep.call(own[k as usize])) << k;
        });
        let (in_tile, total) =
            team.scan_members(&mut totals, marks.count_ones(), 0, |a: u32, b: u32| a.wrapping_add(b));
        let mut next = team.read_lane(in_tile, 0);
        let recount =
            |other: usize| tile_at(&input, other * len as usize, len).iter().filter(|x| keep.call(**x)).count();
        let sum = |a: usize, b: usize| a.wrapping_add(b);
        let before = look_back(team, &mut board, &mut answer, [0, total as usize], sum, recount);

        unrolled(items, |k| {
            let is_kept = marks >> k & 1 == 1;
            let lanes = team.votes(is_kept);
            if is_kept {
                // SAFETY: no element moves up.
                unsafe {
                    *output.get_unchecked_mut(sum(before, (next + team.count_before(lanes)) as usize)) = own[k as usize]
                };
            }
            next += lanes.count_ones();
        });
        if number + 1 == item.group_range()[0] && team.member() == 0 {
            count[0] = sum(before, total as usize) as u64;
        }
    });
    queue.parallel_for(range_of::<G>(tiles), kernel)
}
