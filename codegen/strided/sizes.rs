//! How far a tile reaches along each axis.
//!
//! The figures here are those that did best over some hundreds of random layouts on an H200.

use super::piece::{DST, SRC};
use super::tile::{Problem, Tile};
use super::{ALIGNMENT, Axis, largest_tile};

/// The bytes in a row to aim for, in the destination and in the source, until a tile fits. With each
/// is how many times its goal a ragged row of the source may be and still stay whole.
const GOALS: [([u64; 2], u64); 9] = [
    ([256, 256], 3),
    ([256, 128], 3),
    ([128, 128], 3),
    ([256, 128], 0),
    ([128, 128], 0),
    ([128, 64], 3),
    ([64, 64], 3),
    ([32, 32], 0),
    ([16, 16], 0),
];

/// The first to try if the source's rows are not aligned, since each then wastes part of two lines.
const SKEWED_GOAL: ([u64; 2], u64) = ([128, 512], 3);

/// Bytes that a tile should have, and that it may have.
#[derive(Clone, Copy)]
pub struct Room {
    pub least: u64,
    pub most: u64,
}

impl Room {
    pub fn new(is_amd: bool, threads: u32, bytes: u64, multiprocessors: u32) -> Room {
        // A small array gets small tiles, so that every multiprocessor has some.
        let most = (bytes / u64::from(2 * multiprocessors)).clamp(4 << 10, largest_tile(is_amd));
        Room { least: (44 * u64::from(threads)).min(most * 2 / 5), most }
    }
}

/// The first tile that fits as the goals fall, which then grows until it is large enough.
pub fn fitted(problem: &Problem, room: Room) -> Option<Tile> {
    let rows = problem.axes.iter().map(|axis| axis.src).filter(|stride| stride.abs() >= 128);
    let is_skewed = rows.chain([problem.hidden_bits[SRC]]).any(|stride| stride % 16 != 0);
    is_skewed.then_some(SKEWED_GOAL).into_iter().chain(GOALS).find_map(|(mut goals, slack)| {
        let mut fitting = None;
        loop {
            let mut sizes = vec![1; problem.axes.len()];
            grow(problem, &mut sizes, SRC, goals[SRC], slack);
            grow(problem, &mut sizes, DST, goals[DST], 0);
            let is_stuck = goals[DST].min(goals[SRC]) > room.most;
            if is_stuck {
                fill(problem, &mut sizes, room.least);
            }
            let tile = Tile::new(problem, &sizes);
            if tile.bytes() > room.most {
                return fitting;
            } else if is_stuck || tile.bytes() >= room.least {
                return Some(tile);
            }
            fitting = Some(tile);
            goals[if goals[SRC] < goals[DST] { SRC } else { DST }] *= 2;
        }
    })
}

/// Along one side's order, until the tile spans `goal` bytes there or comes to a gap.
fn grow(problem: &Problem, sizes: &mut [u64], side: usize, goal: u64, slack: u64) {
    let mut span = u64::from(problem.widths[side]);
    for index in problem.order(side) {
        let Axis { extent, .. } = problem.axes[index];
        let stride = problem.axes[index].stride(side).unsigned_abs();
        if stride == 0 {
            continue;
        } else if span >= goal || stride > span + ALIGNMENT {
            return;
        }
        // Cutting a short row that is no whole number of lines would read its lines twice.
        let whole = span + (extent - 1) * stride;
        let is_short = whole <= slack * goal && !whole.is_multiple_of(128);
        let wanted = if is_short { extent } else { 1 + (goal - span).div_ceil(stride) };
        sizes[index] = sizes[index].max(balanced(extent, wanted, stride));
        if sizes[index] < extent {
            return;
        }
        span = whole;
    }
}

/// Where both sides have gaps, the tile takes several rows, in the destination's order.
fn fill(problem: &Problem, sizes: &mut [u64], least: u64) {
    for (index, axis) in problem.axes.iter().enumerate() {
        let bytes = Tile::new(problem, sizes).bytes();
        if bytes < least {
            let wanted = sizes[index] * least.div_ceil(bytes);
            sizes[index] = sizes[index].max(balanced(axis.extent, wanted, ALIGNMENT));
        }
    }
}

/// About `wanted`, such that the last tile is nearly full too, and in whole sectors if that is cheap.
fn balanced(extent: u64, wanted: u64, stride: u64) -> u64 {
    if 2 * extent <= 3 * wanted {
        return extent;
    }
    let size = extent.div_ceil(extent.div_ceil(wanted));
    let unit = ALIGNMENT >> (stride | ALIGNMENT).trailing_zeros();
    size.next_multiple_of(if 2 * unit <= wanted { unit } else { 1 }).min(extent)
}
