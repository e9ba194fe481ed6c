//! When, within each period of the device's clock, a phased kernel's blocks may load and store.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

#[cfg(feature = "serde")]
use {
    schemars::JsonSchema,
    serde::{Deserialize, Serialize},
};

use super::shape::Shape;
use super::variant::{Family, Op};

/// In nanoseconds. An H100 wants about 18,600.
pub const PERIODS: RangeInclusive<u32> = 1_000..=1_000_000;

/// The arguments that carry a timetable, after a kernel's others. `turn_step` follows them.
pub const NAMES: [&str; 7] = [
    "period",
    "rate",
    "load_stagger",
    "load_length",
    "store_opens",
    "store_stagger",
    "store_length",
];

/// One whole period. Times are fractions of it, so that a kernel needs no division and the clock
/// may wrap.
const WHOLE: f64 = (1u64 << 32) as f64;

/// In thousandths of a period: the loads' stagger and when their window closes; then when the
/// stores' window opens, its stagger, and when it closes. A window opens later for each block of a
/// period, by up to its stagger, and closes for all at once. The loads' opens with the period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize, JsonSchema))]
pub struct Windows(pub [u16; 5]);

impl Windows {
    const PERIOD: u16 = 1000;

    /// Every block has both windows, and neither is longer than a period.
    pub fn is_sound(self) -> bool {
        let [load_stagger, load_closes, opens, stagger, closes] = self.0.map(u32::from);
        let period = u32::from(Windows::PERIOD);
        (load_stagger < load_closes && load_closes <= period)
            && (opens < period && opens + stagger < closes && closes <= opens + period)
    }

    /// For a memory that spends this share of its time on reads. The proportions are those of the
    /// searches on an H100 and an H200.
    pub fn for_reading(share: f64) -> Windows {
        let opens = share + 0.04;
        let closes = (opens + 1.0).min(1.25);
        let shares = [0.5 * share, 0.8 * share, opens, 0.8 * (1.0 - share), closes];
        Windows(shares.map(|share| (share * f64::from(Windows::PERIOD)) as u16))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "expected five times in thousandths of a period, such as 245/417/524/408/1307, with each window \
     closing after its stagger ends and lasting at most 1000"
)]
pub struct BadWindows;

impl FromStr for Windows {
    type Err = BadWindows;

    fn from_str(text: &str) -> Result<Windows, BadWindows> {
        let times: Option<Vec<u16>> =
            text.split('/').map(|time| time.trim().parse().ok()).collect();
        let windows = times.and_then(|times| times.try_into().ok()).map(Windows);
        windows.filter(|windows| windows.is_sound()).ok_or(BadWindows)
    }
}

impl fmt::Display for Windows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|time| time.to_string()).join("/"))
    }
}

// The rest are results of long searches. A card's own search starts from them.

/// Loads are otherwise issued in a short burst, but where reads prevail they do best at an even pace.
const MOSTLY_READS: Windows = Windows([600, 1000, 550, 100, 1300]);

/// On an H100.
const ONE_TO_ONE: Windows = Windows([117, 124, 569, 286, 1184]);
const ONE_TO_FOUR: Windows = Windows([61, 66, 80, 641, 1000]);
const NEAR_SIDE: Windows = Windows([229, 340, 572, 388, 1334]);

/// For each number of writes to a read: on an H200, then on an H100.
const SIDE_AWARE: [(f64, [Windows; 2]); 3] = [
    (1.0, [Windows([245, 417, 524, 408, 1307]), Windows([197, 363, 589, 356, 1207])]),
    (2.0, [Windows([264, 325, 353, 435, 1138]), Windows([139, 295, 352, 583, 1094])]),
    (4.0, [Windows([181, 501, 62, 558, 968]), Windows([71, 199, 187, 715, 1049])]),
];

/// Between the windows that were found for two mixes, by how much of the traffic is written.
pub fn by_share_written(op: Op) -> Vec<Windows> {
    let (reads, writes) = op.reads_and_writes();
    if reads > writes {
        return vec![MOSTLY_READS];
    }
    let writing = writes as f64 / (reads + writes) as f64;
    let towards = ((writing - 0.5) / (0.8 - 0.5)).min(1.0);
    let [from, to] = [ONE_TO_ONE, ONE_TO_FOUR].map(|windows| windows.0.map(f64::from));
    vec![Windows(std::array::from_fn(|i| (from[i] + towards * (to[i] - from[i])).round() as u16))]
}

/// Those of the nearest mix.
pub fn side_aware(op: Op) -> Vec<Windows> {
    let (reads, writes) = op.reads_and_writes();
    let distance = |ratio: f64| (ratio * reads as f64 / writes as f64).ln().abs();
    let nearest = SIDE_AWARE.iter().min_by(|a, b| distance(a.0).total_cmp(&distance(b.0)));
    nearest.filter(|_| reads <= writes).map_or(vec![MOSTLY_READS], |(_, found)| found.to_vec())
}

pub fn near_side(op: Op) -> Vec<Windows> {
    [vec![NEAR_SIDE], side_aware(op)].concat()
}

/// The values of `NAMES`. A shape with a period and no windows takes the first of its family's.
pub fn timetable(shape: Shape, family: Family, op: Op) -> [u32; 7] {
    let Some((period_ns, shipped)) = shape.period.zip(family.windows) else { return NO_TIMETABLE };
    let [load_stagger, load_closes, opens, stagger, closes] =
        shape.windows.unwrap_or_else(|| shipped(op)[0]).0;
    let times = [load_stagger, load_closes, opens, stagger, closes.saturating_sub(opens)];
    let [load_stagger, load_length, opens, stagger, length] =
        times.map(|time| (f64::from(time) / f64::from(Windows::PERIOD) * WHOLE) as u32);
    let rate = (WHOLE / f64::from(period_ns)).round() as u32;
    [period_ns, rate, load_stagger, load_length, opens, stagger, length]
}

/// Both windows are always open.
pub const NO_TIMETABLE: [u32; 7] = [0, 0, 0, u32::MAX, 0, 0, u32::MAX];

/// Times a block's index, gives its turn among the blocks of its period as a fraction.
pub fn turn_step(blocks_in_a_period: u32) -> u32 {
    (u32::MAX / blocks_in_a_period.max(1)).wrapping_add(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_takes_every_shipped_timetable_as_it_is_printed() {
        for (reads, writes) in [(1, 1), (2, 1), (1, 2), (1, 3), (1, 4), (1, 64), (64, 1), (3, 7)] {
            let op = Op::Mix { reads, writes };
            for windows in [by_share_written(op), near_side(op)].concat() {
                assert_eq!(windows.to_string().parse(), Ok(windows), "{op}");
            }
        }
    }

    #[test]
    fn a_window_that_some_block_would_never_meet_is_refused() {
        for text in ["", "1/2/3/4", "5/5/500/400/1200", "1/2/500/400/900", "1/2/500/400/1501"] {
            assert_eq!(text.parse::<Windows>(), Err(BadWindows), "{text}");
        }
    }
}
