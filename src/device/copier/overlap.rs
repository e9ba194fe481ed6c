//! Whether arrays share bytes. Views whose ranges interleave, such as two columns, do not.

use std::cmp::Reverse;
use std::ops::Range;

use super::array::{Array, PerAxis};

/// A search that is longer takes the arrays to overlap. Slices and permutations of one array need a
/// few steps, and this many take about a millisecond.
const MOST_STEPS: u32 = 100_000;

/// Up to this many arrays are compared pair by pair.
const FEW: usize = 8;

/// Any multiple of `step` from 0 to `most` times.
#[derive(Clone, Copy)]
struct Term {
    step: u64,
    most: u64,
}

impl Term {
    fn bytes(count: u64) -> Term {
        Term { step: 1, most: count }
    }

    fn reach(&self) -> u64 {
        self.step * self.most
    }
}

fn terms(array: &Array) -> impl Iterator<Item = Term> {
    array.axes().map(|(extent, stride)| Term { step: stride.unsigned_abs(), most: extent - 1 })
}

fn last_byte(array: &Array) -> u64 {
    u64::from(array.element.bytes()) - 1
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Whether one value of each term can add up to the sum.
fn can_add_up(terms: impl Iterator<Item = Term>, sum: u64) -> bool {
    let mut rising: Vec<_> = terms.filter(|term| term.reach() > 0).collect();
    rising.sort_unstable_by_key(|term| term.step);
    // A term joins a smaller one that fills the gaps between its values.
    rising.dedup_by(|larger, smaller| {
        let ratio = larger.step / smaller.step;
        let joins = larger.step.is_multiple_of(smaller.step) && ratio <= smaller.most + 1;
        smaller.most += if joins { ratio * larger.most } else { 0 };
        joins
    });
    search(&rising, sum, &mut { MOST_STEPS })
}

fn search(rising: &[Term], sum: u64, steps_left: &mut u32) -> bool {
    let Some((largest, others)) = rising.split_last() else { return sum == 0 };
    // The larger terms change the sum only by multiples of their common divisor.
    let (mut divisor, mut reach) = (0, rising.iter().map(Term::reach).sum::<u64>());
    for term in rising.iter().rev() {
        (divisor, reach) = (gcd(term.step, divisor), reach - term.reach());
        if sum % divisor > reach {
            return false;
        }
    }
    let least = sum.saturating_sub(others.iter().map(Term::reach).sum()).div_ceil(largest.step);
    (least..=largest.most.min(sum / largest.step)).any(|times| {
        *steps_left = steps_left.saturating_sub(1);
        *steps_left == 0 || search(others, sum - times * largest.step, steps_left)
    })
}

pub fn between(a: &Array, b: &Array) -> bool {
    if a.location != b.location || a.is_empty() || b.is_empty() {
        return false;
    }
    let (of_a, of_b) = (a.range(), b.range());
    // A byte that is so far above the lowest of `a` must be so far below the highest of `b`.
    let all = terms(a).chain(terms(b)).chain([Term::bytes(last_byte(a) + last_byte(b))]);
    of_a.start < of_b.end && of_b.start < of_a.end && can_add_up(all, of_b.end - 1 - of_a.start)
}

pub fn within(array: &Array) -> bool {
    if array.is_empty() {
        return false;
    }
    let mut rising: PerAxis<_> = terms(array).collect();
    rising.sort_unstable_by_key(|term| term.step);
    // Two elements meet if some steps along one axis can be undone along the shorter ones.
    let mut inner = last_byte(array);
    rising.iter().enumerate().any(|(axis, &Term { step, most })| {
        let spare = inner.checked_sub(step);
        inner += step * most;
        spare.is_some_and(|spare| {
            let both_ways = rising[..axis].iter().map(|term| Term { most: 2 * term.most, ..*term });
            let rest = [Term { step, most: most - 1 }, Term::bytes(2 * last_byte(array))];
            can_add_up(both_ways.chain(rest), spare)
        })
    })
}

/// One of many arrays.
pub struct Member<'a> {
    array: &'a Array,
    pair: usize,
    is_written: bool,
    /// Members whose ranges do not meet share no byte.
    range: Range<u64>,
}

impl Member<'_> {
    /// The array must not be empty.
    pub fn new(array: &Array, pair: usize, is_written: bool) -> Member<'_> {
        Member { array, pair, is_written, range: array.range() }
    }

    /// Its offsets from `origin`, modulo the period. `None` if they wrap around.
    fn folded(&self, origin: u64, period: u64) -> Option<Range<u64>> {
        let start = (self.array.range().start - origin) % period;
        let inside = terms(self.array).filter(|term| !term.step.is_multiple_of(period));
        let end = start + inside.map(|term| term.reach()).sum::<u64>() + last_byte(self.array) + 1;
        (end <= period).then_some(start..end)
    }
}

/// The pairs of two members that overlap, of which at least one is written.
pub fn among(members: &mut [Member]) -> Option<(usize, usize)> {
    among_folded(members, u64::MAX)
}

/// The ranges of thousands of columns of one matrix all meet, but not modulo the length of a row.
/// So each cluster is folded by ever shorter strides, until it falls apart.
fn among_folded(mut members: &mut [Member], period: u64) -> Option<(usize, usize)> {
    members.sort_unstable_by_key(|member| member.range.start);
    while let Some(first) = members.first() {
        let mut end = first.range.end;
        let meeting = members.iter().take_while(|member| {
            let meets = member.range.start < end;
            end = end.max(member.range.end);
            meets
        });
        let count = meeting.count();
        let cluster = members.split_off_mut(..count)?;
        let found = match fold(cluster, period) {
            Some(period) => among_folded(cluster, period),
            None => pair_by_pair(cluster),
        };
        if found.is_some() {
            return found;
        }
    }
    None
}

/// Gives the members their ranges modulo the longest stride that is under `period`, and returns it.
fn fold(cluster: &mut [Member], period: u64) -> Option<u64> {
    if cluster.len() <= FEW {
        return None;
    }
    let origin = cluster.iter().map(|member| member.array.range().start).min()?;
    let written = cluster.iter().find(|member| member.is_written)?;
    let mut steps: Vec<_> = terms(written.array).map(|term| term.step).collect();
    steps.sort_unstable_by_key(|&step| Reverse(step));
    let (period, ranges) =
        steps.into_iter().filter(|step| (1..period).contains(step)).find_map(|step| {
            let ranges = cluster.iter().map(|member| member.folded(origin, step));
            Some((step, ranges.collect::<Option<Vec<_>>>()?))
        })?;
    cluster.iter_mut().zip(ranges).for_each(|(member, range)| member.range = range);
    Some(period)
}

fn pair_by_pair(cluster: &[Member]) -> Option<(usize, usize)> {
    cluster.iter().filter(|member| member.is_written).find_map(|written| {
        let mut others = cluster.iter().filter(|other| other.pair != written.pair);
        let other = others.find(|other| between(written.array, other.array))?;
        Some((written.pair.min(other.pair), written.pair.max(other.pair)))
    })
}
