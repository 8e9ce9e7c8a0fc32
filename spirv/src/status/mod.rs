//! How a kernel's failure reaches the host.
//!
//! The runtime owns an *arena* in global memory: [`MAX_SLOTS`] flags of 32 bits, then one record a slot. A launch that
//! can fail, or that follows one, gets a [`Slot`]. Reading its [`Flag`] is the wait, and its [`Record`] is read only
//! after a failure. Flags must be zero before a launch; records need no clearing.
//!
//! [`instrument`] gives every kernel two more parameters, the arena and a [`ticket`]. A kernel whose predecessor's flag
//! is set marks its own slot as skipped and returns. Kernels and libraries reach their slot through four imports:
//!
//! | import | meaning |
//! |---|---|
//! | `uint __falx_claim(void)` | marks the launch as failed; not zero for the one work-item that may write the values |
//! | `uint __falx_claim_assert(void)` | the same, for the one work-item that may write the assertion |
//! | `global ulong *__falx_values(void)` | the record, which starts with [`VALUE_WORDS`] words of the kernel's own |
//! | `void __falx_stop(void)` | ends this work-item, without leaving its group waiting at a barrier |

mod barriers;
mod instrument;
mod prefetch;
mod record;
mod rendezvous;
mod vote;

use std::num::NonZeroU16;

pub use instrument::{Guard, instrument};
pub use record::{Assertion, Record, write_assertion};

/// The import that claims the values of a launch's record.
pub const CLAIM: &str = "__falx_claim";
/// The import that gives the address of a launch's record.
pub const VALUES: &str = "__falx_values";
const CLAIM_ASSERT: &str = "__falx_claim_assert";
const STOP: &str = "__falx_stop";

/// Whether [`instrument`] defines the import `name`.
pub fn defines(name: &str) -> bool {
    [CLAIM, VALUES, CLAIM_ASSERT, STOP].contains(&name)
}

const SLOT_BITS: usize = 12;
/// The most slots in an arena, slot 0 included, which stands for none.
pub const MAX_SLOTS: usize = 1 << SLOT_BITS;
/// The most predecessors that a ticket can name.
pub const MAX_PREDECESSORS: usize = 4;
/// The number of 64-bit words in a record that are the kernel's own.
pub const VALUE_WORDS: usize = 64;
/// The size of one record.
pub const RECORD_BYTES: usize = 8192;

/// The size of an arena with `slots` slots, slot 0 included.
pub const fn arena_bytes(slots: usize) -> usize {
    MAX_SLOTS * size_of::<u32>() + slots * RECORD_BYTES
}

/// One launch's place in the arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot(NonZeroU16);

impl Slot {
    /// The slot at `index`, which must be above 0 and below [`MAX_SLOTS`].
    pub fn new(index: u16) -> Option<Slot> {
        NonZeroU16::new(index).filter(|_| usize::from(index) < MAX_SLOTS).map(Slot)
    }

    /// The slot's position among the flags.
    pub fn index(self) -> usize {
        self.0.get().into()
    }

    /// The byte offset of the slot's flag in the arena.
    pub fn flag_offset(self) -> usize {
        self.index() * size_of::<u32>()
    }

    /// The byte offset of the slot's record in the arena.
    pub fn record_offset(self) -> usize {
        arena_bytes(self.index())
    }
}

/// A kernel's last argument: its own slot, and those of launches that it must not run after if they failed.
///
/// # Panics
/// Panics if there are more than [`MAX_PREDECESSORS`] predecessors.
pub fn ticket(own: Option<Slot>, predecessors: &[Slot]) -> u64 {
    assert!(predecessors.len() <= MAX_PREDECESSORS, "a ticket names at most {MAX_PREDECESSORS} predecessors");
    let earlier = predecessors.iter().fold(0, |bits, slot| (bits | slot.index() as u64) << SLOT_BITS);
    earlier | own.map_or(0, Slot::index) as u64
}

/// A slot's flag, as read from the arena.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag(pub u32);

impl Flag {
    /// The flag of a launch that failed and wrote its values.
    pub const VALUES: Flag = Flag(1);
    /// The flag of a launch that did not run.
    pub const SKIPPED: Flag = Flag(2);
    const ASSERTION: Flag = Flag(4);

    fn has(self, part: Flag) -> bool {
        self.0 & part.0 != 0
    }

    /// What became of the launch.
    pub fn outcome(self) -> Outcome {
        match self {
            Flag(0) => Outcome::Clear,
            Flag::SKIPPED => Outcome::Skipped,
            _ => Outcome::Failed,
        }
    }
}

/// What became of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// No work-item failed.
    Clear,
    /// A work-item failed, and the record says how.
    Failed,
    /// The kernel did not run, because a predecessor failed or was skipped.
    Skipped,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_packs_its_slots() {
        let slot = |index| Slot::new(index).unwrap();
        assert_eq!(ticket(None, &[]), 0);
        assert_eq!(ticket(Some(slot(5)), &[slot(0xfff), slot(1), slot(2), slot(3)]), 0x0fff_0010_0200_3005);
        assert_eq!((Slot::new(0), Slot::new(4096)), (None, None));
    }
}
