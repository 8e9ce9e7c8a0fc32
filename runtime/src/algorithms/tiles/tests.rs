//! Runs the tiles on devices without warps, which collectives of the whole group stand in for.

use super::team::{LANE_BITS, LANES, Team, items_of};
use super::{scan, select, sort};
use crate::algorithms::scan::Scan;
use crate::algorithms::sort::Pairs;
use crate::{Buffer, Collective, Device, DeviceCopy, NdItem, Queue, Result, device, kernel};

#[device]
#[derive(Clone, Copy)]
struct Emulated<const WARPS: u32, const PATIENCE: u32>(NdItem<1>);

#[device]
impl<const WARPS: u32, const PATIENCE: u32> Team for Emulated<WARPS, PATIENCE> {
    const WARPS: u32 = WARPS;
    const BYTES: u32 = 12;
    const WINDOW: u32 = 2;
    const PATIENCE: u32 = PATIENCE;

    fn of(item: NdItem<1>) -> Self {
        Emulated(item)
    }

    fn item(self) -> NdItem<1> {
        self.0
    }

    /// The warps must stay in step, so all look. Several find the same only if they ignore the board.
    fn is_scout(self) -> bool {
        true
    }

    fn votes(self, condition: bool) -> u32 {
        let lane = self.member() % LANES;
        (0..LANE_BITS).fold(u32::from(condition) << lane, |all, step| all | self.read_lane(all, lane ^ (1 << step)))
    }

    fn read_lane<T: DeviceCopy>(self, value: T, lane: u32) -> T {
        self.0.exchange(value, (self.member() / LANES * LANES + lane % LANES) as usize)
    }
}

fn host() -> Result<Queue> {
    Queue::on(&Device::host())
}

/// Lengths around one tile, and of several.
fn lengths<G: Team>() -> [usize; 6] {
    let tile = (G::SIZE * items_of::<G, u32>()) as usize;
    [0, 1, tile - 1, tile, tile + 1, 6 * tile + 7]
}

fn noise(len: usize) -> Vec<u32> {
    (0..len).map(|i| xxhash_rust::xxh3::xxh3_64(&i.to_le_bytes()) as u32).collect()
}

/// One affine map and then another, which does not commute.
#[device]
fn compose(a: (u32, u64), b: (u32, u64)) -> (u32, u64) {
    (
        a.0.wrapping_mul(b.0),
        u64::from((a.1 as u32).wrapping_mul(b.0).wrapping_add(b.1 as u32)) | ((a.1 ^ b.1) >> 32 << 32),
    )
}

fn scans_and_selects<G: Team>() -> Result<()> {
    let queue = host()?;
    for len in lengths::<G>() {
        let maps: Vec<_> = noise(len).into_iter().map(|x| (x | 1, u64::from(x) << 20)).collect();
        let (input, mut output, combine) = (Buffer::from(&*maps), Buffer::zeroed(len)?, kernel!(|a, b| compose(a, b)));
        let mut sums = vec![(1, 0)];
        maps.iter().enumerate().for_each(|(i, &map)| sums.push(compose(sums[i], map)));
        for is_inclusive in [false, true] {
            scan::<G, _, _>(&queue, &input, &mut output, Scan { identity: (1, 0), combine: &combine, is_inclusive })?;
            assert!(*output.read()? == sums[usize::from(is_inclusive)..][..len], "a scan of {len}");
        }

        let (input, mut output, mut count) = (Buffer::from(noise(len)), Buffer::zeroed(len)?, Buffer::from([7]));
        select::<G, _>(&queue, &input, &mut output, &mut count, kernel!(|x: u32| x % 3 == 1))?;
        let mut kept: Vec<_> = noise(len).into_iter().filter(|x| x % 3 == 1).collect();
        assert_eq!(count.get(0)?, kept.len() as u64);
        kept.resize(len, 0);
        assert!(*output.read()? == kept, "a selection from {len}");
    }
    Ok(())
}

#[test]
fn tiles_pass_their_totals_on() -> Result<()> {
    scans_and_selects::<Emulated<1, 16>>()
}

#[test]
fn tiles_do_without_each_other() -> Result<()> {
    scans_and_selects::<Emulated<2, 0>>()
}

#[test]
fn tiles_sort_stably_in_rounds() -> Result<()> {
    type G = Emulated<8, 0>;
    let queue = host()?;
    for len in lengths::<G>() {
        let mut pairs: Vec<_> = noise(len).into_iter().map(|x| x as i16 | 0x3c3c).zip(0u32..).collect();
        let (mut keys, mut values) =
            (pairs.iter().map(|pair| pair.0).collect(), pairs.iter().map(|pair| pair.1).collect());
        sort::<G, i16, u32>(&queue, Pairs { keys: &mut keys, values: &mut values })?;
        pairs.sort_by_key(|pair| pair.0);
        assert!(keys.to_vec()?.into_iter().zip(values.to_vec()?).eq(pairs), "a sort of {len}");
    }
    Ok(())
}
