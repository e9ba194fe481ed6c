//! Turning a protocol into batches: one sample at a time.

use super::flush::{eviction_bytes, most_lead_in};
use super::proof::alone;
use super::{Bench, Protocol, Route, Scenario};
use crate::base::units::{KIB, MIB, Seconds};
use crate::device::{Batch, Call, Clock, Launch, Pass, Result, Work};

/// How many times longer the lead-in is for data that stays in the cache, as far as the queue allows.
const SETTLING_LAPS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// Enough to tell a loser.
    Brief,
    /// Enough that the few microseconds around the two timestamps are 0.1% of a large copy.
    Full,
}

impl Length {
    fn seconds(self) -> f64 {
        match self {
            Length::Brief => 0.4e-3,
            Length::Full => 4e-3,
        }
    }

    /// The most timed calls. A quarter of the queue is kept for the flush and the lead-in.
    fn most_calls(self, queue_depth: usize) -> usize {
        match self {
            Length::Brief => queue_depth / 4,
            Length::Full => queue_depth / 4 * 3,
        }
    }

    /// The most calls, where each needs its own flush.
    fn most_passes(self) -> usize {
        match self {
            Length::Brief => 3,
            Length::Full => 8,
        }
    }
}

/// Contenders share one, so their samples hold the same number of calls.
#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub scenario: Scenario,
    /// Roughly what one call takes.
    pub call_time: Seconds,
}

impl Timer {
    fn calls(self, length: Length, most: usize) -> usize {
        ((length.seconds() / self.call_time.0).round() as usize).min(most).max(1)
    }
}

/// The time of one call; where several lanes run at once, of one call in each.
#[derive(Clone, Debug)]
pub struct Sample {
    pub seconds: f64,
    /// Of a crossing: the same for each GPU's own legs.
    pub by_mover: Vec<f64>,
    pub gate_expired: bool,
}

impl Bench<'_> {
    /// Learns the time of a call from some work that is not far from the best.
    pub fn timer(&mut self, scenario: Scenario, work: Work) -> Result<Timer> {
        let mut timer = Timer { scenario, call_time: Seconds(f64::INFINITY) };
        // The first sample is one call, whose time is mostly overhead at small sizes.
        for _ in 0..2 {
            timer.call_time.0 =
                timer.call_time.0.min(self.sample(timer, work, Length::Brief)?.seconds);
        }
        Ok(timer)
    }

    pub fn sample(&mut self, timer: Timer, work: Work, length: Length) -> Result<Sample> {
        self.check_cancelled()?;
        let scenario = timer.scenario;
        // Submitting is much of what a shaped call costs, so nothing may hide it: no gate, and no
        // earlier work that is still running.
        let counts_the_host = self.workload.access.is_shaped();
        let passes = match scenario.protocol {
            Protocol::Stream | Protocol::Hot => {
                let mut untimed = Vec::from_iter(self.purge(scenario)?);
                // After so long a call, the write-backs that it leaves are lost in the rest.
                if !counts_the_host || timer.call_time.0 < Length::Full.seconds() {
                    untimed.extend(self.lead_in(scenario, work));
                }
                if counts_the_host && !untimed.is_empty() {
                    self.device.run(&alone(std::mem::take(&mut untimed), Launch::Eager))?;
                }
                let most = length.most_calls(self.queue_depth) / self.lanes.len();
                let calls = timer.calls(length, most);
                vec![Pass { untimed, timed: self.next_calls(scenario, work, calls) }]
            }
            Protocol::Cold | Protocol::DoBench => {
                let most = length.most_passes().min(self.queue_depth);
                self.flushed_passes(scenario, work, timer.calls(length, most))?
            }
        };
        let calls = passes.iter().map(|pass| pass.timed.len()).sum::<usize>() / self.lanes.len();
        let gated = scenario.protocol != Protocol::DoBench && !counts_the_host;
        let clock = self.clock.unwrap_or(if gated { Clock::Gated } else { Clock::Device });
        let timings = self.run(&Batch { passes, clock, launch: scenario.launch })?;
        self.flagged += usize::from(timings.gate_expired);
        let total: f64 = timings.elapsed.iter().map(|elapsed| elapsed.0).sum();
        let by_mover = timings.by_mover.iter().map(|own| own.0 / calls as f64).collect();
        Ok(Sample { seconds: total / calls as f64, by_mover, gate_expired: timings.gate_expired })
    }

    pub(super) fn next_calls(&mut self, scenario: Scenario, work: Work, count: usize) -> Vec<Call> {
        (0..count).flat_map(|_| self.next_round(scenario, work)).collect()
    }

    /// Single calls, each after the protocol's flush.
    pub(super) fn flushed_passes(
        &mut self,
        scenario: Scenario,
        work: Work,
        count: usize,
    ) -> Result<Vec<Pass>> {
        let flush = match scenario.protocol {
            Protocol::DoBench => self.zeroing()?,
            _ => self.eviction()?,
        };
        let calls = self.next_calls(scenario, work, count).into_iter();
        Ok(calls.map(|call| Pass { untimed: vec![flush], timed: vec![call] }).collect())
    }

    /// Untimed calls that bring the cache to this work's steady state. The timed calls then pay for
    /// as many write-backs as they leave behind, whichever contender ran before them.
    fn lead_in(&mut self, scenario: Scenario, work: Work) -> Vec<Call> {
        if self.route != Route::Local {
            // A link has no cache to turn over. One short call wakes the engine that copies.
            let bytes = scenario.bytes.min(MIB.max(self.workload.unit_bytes()));
            return self.next_round(Scenario { bytes, ..scenario }, work);
        }
        let turnover = eviction_bytes(self.device);
        let traffic = self.op.traffic(scenario.bytes);
        // Data that could fit takes many calls to push out the copies that another kernel left.
        let could_fit =
            !self.gets_past_cache(scenario) && traffic <= self.device.info().cache_bytes;
        let count = turnover.div_ceil(traffic) as usize * if could_fit { SETTLING_LAPS } else { 1 };
        let mut calls = self.next_calls(scenario, work, count.min(most_lead_in(self.queue_depth)));
        if let ([only], true) = (calls.as_mut_slice(), self.workload.is_ordinary()) {
            // The end of a large call leaves the cache as the whole of it would.
            let skipped = only.bytes.saturating_sub(turnover) / (64 * KIB) * (64 * KIB);
            only.bytes -= skipped;
            only.operands = only.operands.map(|place| Some(place?.shifted(skipped as i64)));
        }
        calls
    }
}
