//! Tells a tile the total of all tiles before it, within one launch.
//!
//! Each tile posts its own total on a board, adds up earlier posts until it meets a running total, and then posts its own
//! running total. A tile that does not post in time may have failed, or may not have started, so its total is computed
//! again by whoever needs it. No group therefore depends on the progress of another.

use super::team::{LANES, Team};
use crate::{Buffer, DeviceCopy, Queue, Result, Shared, device, kernel, map_words};

/// Each word of a post has its kind in the upper half, so that no fence is needed. Zero is no post.
const OWN: u32 = 1;
const RUNNING: u32 = 2;

#[device]
fn words_in<T: DeviceCopy>(value: T) -> usize {
    let mut count = 0;
    map_words(value, |word: u32| {
        count += 1;
        word
    });
    count
}

/// An empty board for posts like `value`.
pub(super) fn board_for<T: DeviceCopy>(queue: &Queue, tiles: usize, value: T) -> Result<Buffer<u64>> {
    // SAFETY: it is cleared here, unless it is for a lone tile, which reads none of it.
    let mut board = unsafe { Buffer::uninit(tiles * words_in(value)) }?;
    if tiles > 1 {
        clear(queue, &mut board)?;
    }
    Ok(board)
}

fn clear(queue: &Queue, board: &mut Buffer<u64>) -> Result<()> {
    queue.parallel_for(board.len(), kernel!(|i| board[i] = 0)).map(drop)
}

#[device]
fn post<T: DeviceCopy>(board: &mut Shared<u64>, tile: usize, kind: u32, value: T) {
    let mut next = tile * words_in(value);
    map_words(value, |word: u32| {
        board.atomic(next).store(u64::from(kind) << 32 | u64::from(word));
        next += 1;
        word
    });
}

/// A tile's post and whether it is a running total, unless there is none or it is being replaced.
#[device]
fn poll<T: DeviceCopy>(board: &mut Shared<u64>, tile: usize, like: T) -> Option<(bool, T)> {
    let (mut next, mut kinds) = (tile * words_in(like), OWN | RUNNING);
    let value = map_words(like, |_: u32| {
        let word = board.atomic(next).load();
        (next, kinds) = (next + 1, kinds & (word >> 32) as u32);
        word as u32
    });
    (kinds != 0).then_some((kinds == RUNNING, value))
}

/// The total of the tiles before this group's, whose own is `own`. `recount` gives the total of any one tile.
///
/// One warp looks, and tells the others through `answer`.
#[device]
pub(super) fn look_back<G: Team, T: DeviceCopy>(
    team: G,
    board: &mut Shared<u64>,
    answer: &mut Shared<T>,
    [identity, own]: [T; 2],
    combine: impl Fn(T, T) -> T + Copy,
    recount: impl Fn(usize) -> T,
) -> T {
    let ([tile], lane, window) = (team.item().group_id(), (team.member() % LANES) as usize, G::WINDOW as usize);
    if team.is_scout() {
        if team.member() == 0 {
            post(board, tile, OWN, own);
        }
        let (mut before, mut end) = (identity, tile);
        loop {
            // Before the first tile, the running total is the identity.
            let mut found = (end + lane < window, identity);
            if lane < window && !found.0 {
                let earlier = (end + lane).wrapping_sub(window).min(tile);
                let posted = (0..G::PATIENCE).find_map(|_| poll(board, earlier, identity));
                found = posted.unwrap_or_else(|| (false, recount(earlier)));
            }
            let running = team.votes(found.0);
            let since_running = team.scan_lanes(if running >> lane > 1 { identity } else { found.1 }, combine);
            before = combine(team.read_lane(since_running, LANES - 1), before);
            if running != 0 {
                break;
            }
            end = end.wrapping_sub(window);
        }
        if team.member() == 0 {
            post(board, tile, RUNNING, combine(before, own));
            answer[0] = before;
        }
    }
    team.item().barrier();
    answer[0]
}
