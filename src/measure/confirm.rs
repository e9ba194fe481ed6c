//! The measurement that is reported: fresh samples, with the contenders taking turns.

use std::time::{Duration, Instant};

use super::{Bench, Length, Protocol, Timer};
use crate::base::stats::{Estimate, FEWEST_FOR_INTERVAL};
use crate::base::warning::Warning;
use crate::device::{Result, Work};

/// Past this, the interval is narrower than the difference between one run and the next.
const MOST_ROUNDS: usize = 21;

/// One contender's seconds for a call.
#[derive(Clone, Debug)]
pub struct Series {
    pub timer: Timer,
    pub work: Work,
    /// The bytes that one call is credited with.
    pub traffic: u64,
    pub samples: Vec<f64>,
    /// For each sample of a crossing, the time of each GPU's own legs.
    by_mover: Vec<Vec<f64>>,
    /// How many of them had their gate expire.
    pub flagged: usize,
}

impl Series {
    pub fn empty(timer: Timer, work: Work, traffic: u64) -> Series {
        Series { timer, work, traffic, samples: Vec::new(), by_mover: Vec::new(), flagged: 0 }
    }

    /// That of one GPU's own legs. Every GPU of the crossing moves an equal share.
    pub fn of_mover(&self, mover: usize) -> Series {
        let movers = self.by_mover.first().map_or(1, Vec::len) as u64;
        Series {
            samples: self.by_mover.iter().map(|times| times[mover]).collect(),
            flagged: self.flagged,
            ..Series::empty(self.timer, self.work, self.traffic / movers)
        }
    }

    fn is_do_bench(&self) -> bool {
        self.timer.scenario.protocol == Protocol::DoBench
    }

    pub fn seconds(&self) -> Estimate {
        if self.is_do_bench() {
            Estimate::mean(&self.samples)
        } else {
            Estimate::median(&self.samples)
        }
    }

    /// How many times faster than another series from the same `confirm`.
    pub fn speed_over(&self, other: &Series) -> Estimate {
        if self.is_do_bench() {
            other.seconds().over(self.seconds())
        } else {
            Estimate::paired_ratio(&other.samples, &self.samples)
        }
    }
}

/// Contenders whose work was proved. Nothing else can be confirmed.
pub struct Lineup {
    traffic: u64,
    pub(super) contenders: Vec<(Timer, Work)>,
}

impl Lineup {
    pub fn new(traffic: u64) -> Lineup {
        Lineup { traffic, contenders: Vec::new() }
    }

    /// One contender of this lineup, by itself.
    pub fn only(&self, index: usize) -> Lineup {
        Lineup { contenders: vec![self.contenders[index]], ..*self }
    }

    /// Proves each piece of work and lets it in. The warning is about the first that fails.
    pub fn enter(
        &mut self,
        bench: &mut Bench,
        key: &str,
        timer: Timer,
        works: impl IntoIterator<Item = Work>,
    ) -> Result<Option<Warning>> {
        for work in works {
            if let Some(warning) = bench.corruption(key, timer.scenario, work)? {
                return Ok(Some(warning));
            }
            self.contenders.push((timer, work));
        }
        Ok(None)
    }

    /// One series for each contender. The number of rounds follows from the budget, never from the
    /// values, which would bias the interval.
    pub fn confirm(&self, bench: &mut Bench, budget: Duration) -> Result<Vec<Series>> {
        let Lineup { traffic, ref contenders } = *self;
        let empty = |&(timer, work)| Series::empty(timer, work, traffic);
        let mut all: Vec<Series> = contenders.iter().map(empty).collect();
        if bench.clock.is_none() && all.iter().any(Series::is_do_bench) {
            for series in &mut all {
                // A slow call fits into the procedure's 100 ms too few times for an interval.
                while series.samples.len() < FEWEST_FOR_INTERVAL {
                    series.samples.extend(bench.do_bench(series.timer.scenario, series.work)?);
                }
            }
            return Ok(all);
        }
        let started = Instant::now();
        for round in 0..MOST_ROUNDS {
            if round > FEWEST_FOR_INTERVAL && started.elapsed() > budget {
                break;
            }
            // All meet the same placement, and the next round another.
            bench.round = round;
            // A different one goes first each time, so that none always follows the same other.
            for turn in 0..contenders.len() {
                let position = if round % 2 == 0 { turn } else { contenders.len() - 1 - turn };
                let series = &mut all[(position + round / 2) % contenders.len()];
                let sample = bench.sample(series.timer, series.work, Length::Full)?;
                series.samples.push(sample.seconds);
                series.by_mover.push(sample.by_mover);
                series.flagged += usize::from(sample.gate_expired);
            }
        }
        bench.round = 0;
        Ok(all)
    }
}
