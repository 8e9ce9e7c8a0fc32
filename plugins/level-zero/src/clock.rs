//! Turns the device's timestamps, which wrap within minutes, into nanoseconds that do not.

use falx_level_zero_sys::ze_kernel_timestamp_data_t;
use falx_plugin::Timestamps;

/// How a device counts time.
#[derive(Clone, Copy)]
pub struct ClockFacts {
    pub ticks_per_second: u64,
    /// The width of the counter that the host can read at any time.
    pub global_bits: u32,
    /// The width of a command's timestamps, which are the low bits of the same counter.
    pub kernel_bits: u32,
}

/// The device's counter, extended to 64 bits.
pub struct Clock {
    facts: ClockFacts,
    ticks: u64,
}

fn mask(bits: u32) -> u64 {
    if (1..64).contains(&bits) { (1 << bits) - 1 } else { u64::MAX }
}

impl Clock {
    pub fn new(facts: ClockFacts) -> Self {
        // Starting after one wrap leaves room for a command that began before the wrap that precedes the first reading.
        Self { facts, ticks: mask(facts.global_bits).wrapping_add(1) }
    }

    /// Places a command that ended less than one wrap before `now`, a fresh reading of the global counter.
    pub fn place(&mut self, command: ze_kernel_timestamp_data_t, now: u64) -> Timestamps {
        let ClockFacts { ticks_per_second, global_bits, kernel_bits } = self.facts;
        self.ticks = self.ticks.wrapping_add(now.wrapping_sub(self.ticks) & mask(global_bits));
        let age = self.ticks.wrapping_sub(command.kernelEnd) & mask(kernel_bits) & mask(global_bits);
        let length = command.kernelEnd.wrapping_sub(command.kernelStart) & mask(kernel_bits);
        let end = self.ticks.saturating_sub(age).max(length);
        let nanoseconds = |ticks| (u128::from(ticks) * 1_000_000_000 / u128::from(ticks_per_second.max(1))) as u64;
        Timestamps { start: nanoseconds(end - length), end: nanoseconds(end) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_keep_their_length_and_order_across_wraps() {
        for (global_bits, kernel_bits) in [(12, 8), (8, 8), (64, 8), (64, 64), (8, 12)] {
            let mut clock = Clock::new(ClockFacts { ticks_per_second: 1_000_000, global_bits, kernel_bits });
            let mut place = |start: u64| {
                let [kernel, global] = [kernel_bits, global_bits].map(mask);
                let command =
                    ze_kernel_timestamp_data_t { kernelStart: start & kernel, kernelEnd: (start + 50) & kernel };
                clock.place(command, (start + 70) & global)
            };
            let first = place(230);
            for step in 1..100 {
                let Timestamps { start, end } = place(230 + 100 * step);
                assert_eq!((start - first.start, end - start), (100_000 * step, 50_000));
            }
        }
    }
}
