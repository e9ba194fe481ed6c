//! Where a side-aware kernel's destination lies: where most of it is on the same side of the L2 as
//! its source.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flush::eviction_bytes;
use super::ring::{MARGINS, Ring};
use super::{Bench, Layout, Scenario};
use crate::device::{Result, STRETCH_BYTES, Work};
use crate::kernel::Access;

/// It is 15 GiB on an H200.
const LEAST_SLACK_IN_CACHES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Placement {
    /// How many bytes further into its buffer the destination lay than the source in its own.
    pub destination_offset: u64,
    /// The share of the data whose source and destination were on the same side.
    pub agreeing: f64,
}

/// The side on which each stretch of two buffers begins, from the ring's first slot on.
pub(super) struct SideMaps {
    destination: Vec<bool>,
    source: Vec<bool>,
    /// By the bytes that calls go through, and the room to move them in.
    chosen: HashMap<(u64, u64), Placement>,
}

impl Bench<'_> {
    pub fn knows_sides(&self) -> bool {
        self.sides.is_some()
    }

    /// A mix writes data of its own, so it can take any piece of each buffer. A smaller call that was
    /// moved could meet another contender's lines in the cache.
    fn is_placed(&self, bytes: u64) -> bool {
        self.workload.is_ordinary() && bytes >= eviction_bytes(self.device)
    }

    /// What a destination's buffer gets beyond the ring. Pages agree only at some distances, which are
    /// gigabytes apart: with 8 GiB to choose from, the best for 4 GiB was 87% on an H200.
    pub(super) fn slack(&self, layout: Layout) -> u64 {
        let spreads = self.workload.spreads().into_iter().filter(|&spread| spread > 0);
        let taken: u64 = spreads.map(|spread| self.ring.buffer_bytes(spread)).sum();
        let spare = layout.usable_bytes.saturating_sub(layout.scratch_bytes + taken);
        let largest = self.ring.largest_slot();
        let wanted = (2 * largest).max(LEAST_SLACK_IN_CACHES * self.device.info().cache_bytes);
        if self.is_placed(largest) { wanted.min(spare / 2) } else { 0 }
    }

    pub(super) fn survey_sides(&mut self) -> Result<()> {
        if let ([Some(dst), Some(source), _], Some(device)) = (self.lanes[0], self.device.sides()?)
        {
            let front = (Ring::FIRST_SLOT / STRETCH_BYTES) as usize;
            let mut survey = |buffer| device.survey(buffer).map(|mut all| all.split_off(front));
            let (destination, source) = (survey(dst)?, survey(source)?);
            self.sides = Some(SideMaps { destination, source, chosen: HashMap::new() });
        }
        Ok(())
    }

    /// `None` unless it is a side-aware kernel on ordinary buffers whose sides must agree.
    pub fn placement_for(&mut self, scenario: Scenario, work: Work) -> Option<Placement> {
        let Work::Kernel(config) = work else { return None };
        let must_agree = config.kernel.variant.family.keeps_to_a_side
            && (self.workload.access == Access::Contiguous && !self.op.is_mix());
        let walked = self.walked_bytes(scenario);
        let room = self.lanes[0][0]?.bytes.saturating_sub(MARGINS + walked);
        let room = if self.is_placed(scenario.bytes) { room } else { 0 };
        let SideMaps { destination, source, chosen } =
            self.sides.as_mut().filter(|_| must_agree)?;
        let choose = || {
            let length = (walked.div_ceil(STRETCH_BYTES) as usize).min(source.len());
            best(&source[..length], destination, (room / STRETCH_BYTES) as usize)
        };
        Some(*chosen.entry((walked, room)).or_insert_with(choose))
    }
}

/// The first of the shifts up to `most` at which the destination agrees best with the source.
fn best(source: &[bool], destination: &[bool], most: usize) -> Placement {
    // 16 GiB have 32,768 stretches and as many shifts, so they are compared 64 at a time.
    let packed = |sides: &[bool]| -> Vec<u64> {
        let word = |some: &[bool]| some.iter().rfold(0, |word, &side| word << 1 | u64::from(side));
        sides.chunks(64).map(word).collect()
    };
    let (wanted, counted) = (packed(source), packed(&vec![true; source.len()]));
    let from_each_bit: Vec<_> =
        (0..=most.min(63)).map(|bit| packed(destination.get(bit..).unwrap_or_default())).collect();
    let differing = |shift: usize| {
        let words = from_each_bit[shift % 64].iter().skip(shift / 64);
        let differences = itertools::izip!(words, &wanted, &counted).map(|(a, b, c)| (a ^ b) & c);
        differences.map(u64::count_ones).sum::<u32>()
    };
    let (fewest, shift) =
        (0..=most).map(|shift| (differing(shift), shift)).min().unwrap_or_default();
    Placement {
        destination_offset: shift as u64 * STRETCH_BYTES,
        agreeing: 1.0 - f64::from(fewest) / source.len().max(1) as f64,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]

        #[test]
        fn the_shift_is_the_first_of_the_best(
            source in vec(any::<bool>(), 1..200),
            destination in vec(any::<bool>(), 400),
            most in 0..=200usize,
        ) {
            let agreeing =
                |shift: usize| source.iter().zip(&destination[shift..]).filter(|(a, b)| a == b).count();
            let shift = (0..=most).rev().max_by_key(|&shift| agreeing(shift)).unwrap();
            let found = best(&source, &destination, most);
            prop_assert_eq!(found.destination_offset, shift as u64 * STRETCH_BYTES);
            prop_assert_eq!((found.agreeing * source.len() as f64).round(), agreeing(shift) as f64);
        }
    }
}
