//! A radix sort that reads the keys once to count all their digits, and then once for each digit.
//!
//! A group orders its tile by the digit in local memory, and learns from a board how many keys with each digit the tiles
//! before it have. It waits for those tiles. They are taken by ticket, so each has a group that has started, which such a
//! device goes on running; and nothing here can fail.
//!
//! A pass is cut into *rounds* of equally many tiles, so that the board stays small and a count fits one word with its kind.

use super::team::{LANES, MOST_ITEMS, Team, items_of, range_of, tile_at, tiles_for, unrolled};
use crate::algorithms::key::{DIGITS, SortKey};
use crate::algorithms::sort::Pairs;
use crate::{Buffer, DeviceCopy, Event, Local, NdItem, Queue, Result, Shared, device, kernel};

/// A post is a count, below two bits that tell its kind.
const COUNT_BITS: u32 = 30;
/// The kind goes up by one with each post, two in a round. So one round's last post is none to the next round.
const OWN: u32 = 1;
const RUNNING: u32 = 2;
/// The board may take one byte for this many of the pairs, or else have this many tiles.
const SHARE: usize = 22;
const FEW_TILES: usize = 2;
/// The counting groups for each compute unit.
const COUNTERS: usize = 4;

struct Sorter {
    /// The rounds in one pass, and the tiles in one round.
    rounds: usize,
    tiles: usize,
    /// A post for each tile and digit, and then the next ticket of each round of each pass.
    board: Buffer<u32>,
    /// For each round of each pass, where its first key with each digit goes.
    starts: Buffer<u64>,
}

pub(in crate::algorithms) fn sort<G: Team, K: SortKey, V: DeviceCopy>(
    queue: &Queue,
    pairs: Pairs<'_, K, V>,
) -> Result<Event> {
    const { assert!(G::SIZE as usize >= DIGITS, "each digit has a member") };
    let (len, items) = (pairs.keys.len(), items_of::<G, K>());
    let affordable = len * (size_of::<K>() + size_of::<V>()) / (SHARE * DIGITS * size_of::<u32>());
    let most = affordable.clamp(FEW_TILES, ((1 << COUNT_BITS) - 1) / (G::SIZE * items) as usize);
    let all = tiles_for::<G>(len, items);
    let rounds = all.div_ceil(most);
    let mut sorter = Sorter::new(queue, size_of::<K>(), rounds, all.div_ceil(rounds))?;
    sorter.count::<G, K>(queue, pairs.keys)?;
    let pass = |place, from: &Pairs<'_, K, V>, to: &mut Pairs<'_, K, V>| {
        let first = sorter.scatter::<G, K, V>(queue, place, 0, from, to)?;
        (1..rounds).try_fold(first, |_, round| sorter.scatter::<G, K, V>(queue, place, round, from, to))
    };
    // SAFETY: the rounds of a pass are a permutation.
    unsafe { pairs.passes(queue, pass) }
}

#[device]
fn add(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

/// The lanes of the warp that have this digit.
#[device]
fn peers<G: Team>(team: G, digit: usize) -> u32 {
    let mut others = 0;
    unrolled(u8::BITS, |bit| {
        let is_set = digit as u32 & (1 << bit) != 0;
        let lanes = team.votes(is_set);
        others |= if is_set { !lanes } else { lanes };
    });
    !others
}

/// The sum of the posts for `digit` before `tile`. `era` is the kind that this round counts from.
#[device]
fn wait_for_earlier<G: Team>(board: &mut Shared<u32>, tile: usize, digit: usize, era: u32) -> u32 {
    let (mut sum, mut end) = (0, tile);
    while end > 0 {
        let mut posts = [0; 8];
        unrolled(G::WINDOW, |k| {
            posts[k as usize] = board.atomic(end.saturating_sub(k as usize + 1).min(tile) * DIGITS + digit).load();
        });
        let mut is_unbroken = true;
        unrolled(G::WINDOW, |k| {
            let kind = (posts[k as usize] >> COUNT_BITS).wrapping_sub(era) % 4;
            is_unbroken &= kind != 0 && end > 0;
            if is_unbroken {
                sum = add(sum, posts[k as usize] % (1 << COUNT_BITS));
                end = if kind == RUNNING { 0 } else { end.wrapping_sub(1) };
            }
        });
    }
    sum
}

impl Sorter {
    fn new(queue: &Queue, passes: usize, rounds: usize, tiles: usize) -> Result<Self> {
        // SAFETY: both are cleared here.
        let (mut board, mut starts) =
            unsafe { (Buffer::uninit(tiles * DIGITS + passes * rounds)?, Buffer::uninit(passes * rounds * DIGITS)?) };
        let len = board.len().max(starts.len());
        let clear = kernel!(|i: usize| {
            if i < board.len() {
                board[i] = 0u32;
            }
            if i < starts.len() {
                starts[i] = 0u64;
            }
        });
        queue.parallel_for(len, clear)?;
        Ok(Self { rounds, tiles, board, starts })
    }

    /// Sets the starts of the first round of each pass.
    fn count<G: Team, K: SortKey>(&mut self, queue: &Queue, keys: &Buffer<K>) -> Result<Event> {
        let (tiles, rounds, starts) = (self.rounds * self.tiles, self.rounds, &mut self.starts);
        let units = queue.device().facts().compute_units.max(1) as usize;
        let groups = tiles.min(COUNTERS * units).max(keys.len() >> COUNT_BITS);
        let (mut counts, mut totals) =
            (Local::<u32>::new(size_of::<K>() * DIGITS), Local::<u32>::new(G::WARPS as usize));
        let kernel = kernel!(|item: NdItem<1>| {
            let (team, items, passes) = (G::of(item), items_of::<G, K>(), size_of::<K>() as u32);
            let (len, mut number) = (G::SIZE * items, item.group_id()[0]);
            while number < tiles {
                let tile = tile_at(&keys, number * len as usize, len);
                // The padding has the highest digits, which no start depends on.
                let mut own = [K::LAST; MOST_ITEMS];
                team.fetch(tile, items, &mut own);
                unrolled(items, |k| {
                    unrolled(passes, |place| {
                        counts.atomic(place as usize * DIGITS + own[k as usize].digit(place)).fetch_add(1);
                    });
                });
                number += groups;
            }
            let digit = team.member() as usize;
            unrolled(passes, |place| {
                item.barrier();
                let count = if digit < DIGITS { counts[place as usize * DIGITS + digit] } else { 0 };
                let (before, _) = team.scan_members(&mut totals, count, 0, |a: u32, b: u32| add(a, b));
                if digit < DIGITS {
                    starts.atomic(place as usize * rounds * DIGITS + digit).fetch_add(u64::from(before));
                }
            });
        });
        queue.parallel_for(range_of::<G>(groups), kernel)
    }

    /// Moves the pairs of one round.
    fn scatter<G: Team, K: SortKey, V: DeviceCopy>(
        &mut self,
        queue: &Queue,
        place: u32,
        round: usize,
        from: &Pairs<'_, K, V>,
        to: &mut Pairs<'_, K, V>,
    ) -> Result<Event> {
        let Self { rounds, tiles, ref mut board, ref mut starts } = *self;
        let (keys, values, warps) = (&*from.keys, &*from.values, G::WARPS as usize);
        let (serial, len) = (place as usize * rounds + round, (G::SIZE * items_of::<G, K>()) as usize);
        let (era, first_tile, is_followed) = (2 * (serial % 2) as u32, round * tiles, round + 1 < rounds);
        // SAFETY: each pair has a place of its own, and one member writes each start of the next round.
        let (mut new_keys, mut new_values, mut starts) =
            unsafe { (to.keys.disjoint(), to.values.disjoint(), starts.disjoint()) };
        // SAFETY: all local memory is written, and then read after a barrier.
        let (mut counts, mut totals, mut ticket, mut shifts, mut stage, mut sources) = unsafe {
            let [counts, totals, ticket] = [warps * DIGITS, warps, 1].map(|len| Local::<u32>::uninit(len));
            let sources = Local::<u16>::uninit(if size_of::<V>() > 0 { len } else { 1 });
            (counts, totals, ticket, Local::<usize>::uninit(DIGITS), Local::<K>::uninit(len), sources)
        };
        let kernel = kernel!(|item: NdItem<1>| {
            let (team, items) = (G::of(item), items_of::<G, K>());
            let (member, len) = (team.member() as usize, G::SIZE * items);
            let row = (team.member() / LANES) as usize * DIGITS;
            unrolled(DIGITS as u32 / LANES, |k| counts[(k * G::SIZE) as usize + member] = 0);
            if member == 0 {
                ticket[0] = board.atomic(tiles * DIGITS + serial).fetch_add(1);
            }
            item.barrier();

            // Each warp counts its digits. The padding sorts last, and so displaces nothing.
            let number = (ticket[0] as usize).min(tiles - 1);
            let start = (first_tile + number) * len as usize;
            let tile = tile_at(&keys, start, len);
            let mut own = [K::LAST; MOST_ITEMS];
            team.fetch(tile, items, &mut own);
            unrolled(items, |k| {
                counts.atomic(row + own[k as usize].digit(place)).fetch_add(1);
            });
            item.barrier();

            // One member for each digit turns the counts into places in the tile.
            let (mut count, post) = (0, number * DIGITS + member);
            if member < DIGITS {
                unrolled(G::WARPS, |warp| count = add(count, counts[warp as usize * DIGITS + member]));
                board.atomic(post).store((era + OWN) << COUNT_BITS | count);
            }
            let (first, _) = team.scan_members(&mut totals, count, 0, |a: u32, b: u32| add(a, b));
            if member < DIGITS {
                let mut next = first;
                unrolled(G::WARPS, |warp| {
                    next = add(next, std::mem::replace(&mut counts[warp as usize * DIGITS + member], next));
                });
            }
            item.barrier();

            // The last lane with each digit takes places for all of them.
            unrolled(items, |k| {
                let digit = own[k as usize].digit(place);
                let (lanes, mut taken) = (peers(team, digit), 0);
                let (leader, ahead) = ((LANES - 1).wrapping_sub(lanes.leading_zeros()), team.count_before(lanes));
                if leader == team.member() % LANES {
                    taken = counts.atomic(row + digit).fetch_add(ahead + 1);
                }
                let at = add(team.read_lane(taken, leader), ahead) as usize;
                // SAFETY: the places of all digits together fill the tile.
                unsafe {
                    *stage.get_unchecked_mut(at) = own[k as usize];
                    if size_of::<V>() > 0 {
                        *sources.get_unchecked_mut(at) = team.in_turn(items, k) as u16;
                    }
                }
            });
            if member < DIGITS {
                let before = wait_for_earlier::<G>(&mut board, number, member, era);
                board.atomic(post).store((era + RUNNING) << COUNT_BITS | add(before, count));
                let target = starts[serial * DIGITS + member].wrapping_add(u64::from(before));
                shifts[member] = (target as usize).wrapping_sub(first as usize);
                if is_followed && number == tiles - 1 {
                    // SAFETY: a round follows.
                    unsafe {
                        *starts.get_unchecked_mut((serial + 1) * DIGITS + member) =
                            target.wrapping_add(u64::from(count))
                    };
                }
            }
            item.barrier();

            unrolled(items, |k| {
                let at = (k * G::SIZE) as usize + member;
                if (at as u32) < tile.len() as u32 {
                    let target = shifts[stage[at].digit(place)].wrapping_add(at);
                    // SAFETY: the counts are of these keys, and all four buffers are of one length.
                    unsafe {
                        *new_keys.get_unchecked_mut(target) = stage[at];
                        if size_of::<V>() > 0 {
                            *new_values.get_unchecked_mut(target) = *values.get_unchecked(start + sources[at] as usize);
                        }
                    }
                }
            });
        });
        queue.parallel_for(range_of::<G>(tiles), kernel)
    }
}
