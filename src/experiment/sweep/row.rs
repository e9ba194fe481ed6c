//! One row: its contest, and what the report keeps of it.

use itertools::Itertools;

use super::regime::Evidence;
use super::{Plan, explain};
use crate::base::units::{MIB, Seconds, Size};
use crate::device::{Backend, Config, Grid, Result, Work};
use crate::experiment::recorder::{self, Notes};
use crate::kernel::{AXES, Chosen, Policy, Value};
use crate::measure::tune::{self, Tuner};
use crate::measure::{Bench, Contest, Entrant, Protocol, Qualified, Scenario, Series};
use crate::report::{Explanation, Report, Row, Standing, Status};

/// Measures the rows of one curve, each seeded by the one before.
pub struct RowMaker<'a> {
    pub plan: &'a Plan,
    pub space: &'a [Config],
    pub tuner: &'a mut Tuner,
    pub floor: Seconds,
}

impl RowMaker<'_> {
    /// Fills in a blank row.
    pub fn measure(
        &mut self,
        blank: Row,
        bench: &mut Bench,
        notes: &mut Notes,
        report: &mut Report,
    ) -> Result<Row> {
        self.tuner.goal = self.plan.goal;
        let mut row = blank.clone();
        let Row { op, bytes, protocol, launch, .. } = row;
        let scenario = Scenario::aligned(bytes, protocol, launch);
        let space = self.fair_space(bench, scenario);
        if row.fixed.is_some() && is_too_slow(bench, scenario, &space, notes)? {
            return Ok(row.skipped("a call of that shape would take seconds"));
        }
        let entrants: &[_] = match row.workload().vendor_call() {
            Some(_) => &[Entrant::Winners, Entrant::UnhinderedVendor],
            None => &[Entrant::Winners],
        };
        let (key, traffic) = (&blank.key, op.traffic(bytes));
        let contest = Contest { key, scenario, traffic, opener: None, space: &space, entrants };
        let Qualified { lineup, timer, search } =
            match contest.qualify(bench, self.tuner, &mut notes.rejections)? {
                Ok(qualified) => qualified,
                Err(_) if space.is_empty() => {
                    return Ok(row.skipped("evict-last loads would outlast the flush"));
                }
                Err(forfeit) => {
                    let (status, reason) = recorder::forfeited(report, forfeit);
                    return Ok(Row { status, reason, ..row });
                }
            };
        let budget = self.plan.confirm_budget();
        let series = lineup.confirm(bench, budget)?;
        row.conditions = Some(notes.observe(bench, scenario));

        let winners: Vec<Config> = search.winners().collect();
        let (kernels, vendor) = series.split_at(winners.len());
        let best = best_of(kernels);
        row.tuned = Some(recorder::measurement(&kernels[best]));
        row.plain = search.plain.map(|_| recorder::measurement(&kernels[0]));
        row.vendor = vendor.first().map(recorder::measurement);
        row.tuned_over_vendor =
            vendor.first().map(|vendor| recorder::ratio(&kernels[best], vendor));
        let placed = winners[best..].iter().chain(&search.plain);
        row.placement =
            { placed }.find_map(|&config| bench.placement_for(scenario, Work::Kernel(config)));
        row.replay = Some(self.replay(&row, &winners[best], report));
        let evidence = Evidence {
            protocol,
            seconds: Seconds(kernels[0].seconds().value),
            floor: self.floor,
            traffic,
            shuffled_bytes: row.access.is_shuffled().then_some(bytes),
            walked_bytes: bench.walked_bytes(scenario),
            cache_bytes: report.device.cache_bytes,
        };
        row.regime = Some(evidence.regime());

        if self.plan.explain {
            let winner = &winners[best];
            let others =
                explain::alternatives(bench, winner, &search.space, &mut notes.rejections)?;
            let mut lineup = lineup.only(best);
            let works = others.iter().map(|&(_, config)| Work::Kernel(config));
            if let Some(warning) = lineup.enter(bench, key, timer, works)? {
                report.warn(warning);
                return Ok(Row { status: Status::Corrupt, ..blank });
            }
            let series = lineup.confirm(bench, budget)?;
            let left_out = explain::left_out(bench, &row);
            let explanation = explain::explain(winner, &others, &series, &search.screened);
            row.explanation = Some(Explanation { left_out, ..explanation });
        }
        Ok(row)
    }

    /// Do-bench reuses one buffer, as does `cold` on a short ring. Lines loaded as evict-last could
    /// survive the flush, and be hits for that kernel and for whoever is timed next.
    fn fair_space(&self, bench: &Bench, scenario: Scenario) -> Vec<Config> {
        let at_risk = matches!(scenario.protocol, Protocol::DoBench | Protocol::Cold)
            && !bench.gets_past_cache(scenario);
        let is_fair =
            |config: &&Config| !at_risk || config.kernel.variant.load != Policy::EvictLast;
        self.space.iter().filter(is_fair).copied().collect()
    }

    fn replay(&self, row: &Row, winner: &Config, report: &Report) -> String {
        let (device, size) = (report.device.selector(), Size(row.bytes).compact());
        let Row { op, protocol, launch, .. } = row;
        let mut command = format!(
            "bwpeak run --device {device} --ops {op} --sizes {size} --protocol {protocol} \
             --launch {launch} --kernel {}",
            winner.kernel.name()
        );
        // The axes that every device has, then those that only a GPU has.
        let kinds: &[_] =
            if report.device.backend == Backend::Host { &[true] } else { &[true, false] };
        for (&kind, axis) in kinds.iter().cartesian_product(AXES) {
            if matches!(axis.chosen, Chosen::AtLaunch { on_host, .. } if on_host == kind)
                && winner.on(axis) != Value::Unused
            {
                command += &format!(" --{} {}", axis.name, winner.on(axis).for_flag());
            }
        }
        if let Some(access) = row.access.named() {
            command += &format!(" --access {access}");
        }
        if let Some(ring) = self.plan.ring_bytes {
            command += &format!(" --ring {}", Size(ring).compact());
        }
        command
    }
}

/// A shape such as `--grid 1 --block 1` could take hours, in calls that cannot be stopped.
fn is_too_slow(
    bench: &mut Bench,
    scenario: Scenario,
    space: &[Config],
    notes: &mut Notes,
) -> Result<bool> {
    const PROBE_BYTES: u64 = MIB;
    const WARP: u32 = 32;
    const LONGEST_CALL_SECONDS: f64 = 2.0;
    let bytes = PROBE_BYTES.max(bench.workload().unit_bytes());
    if scenario.bytes <= bytes || bench.device.info().backend == Backend::Host {
        return Ok(false);
    }
    // Any other shape fills the device. A profiler's delay would pass for slowness in it.
    let is_sparse = |c: &&Config| matches!(c.shape.grid, Grid::Blocks(_)) || c.shape.block < WARP;
    for config in space.iter().take_while(is_sparse) {
        if tune::can_run(bench, config, &mut notes.rejections)? {
            let probe = bench.timer(Scenario { bytes, ..scenario }, Work::Kernel(*config))?;
            return Ok(probe.call_time.0 * (scenario.bytes / bytes) as f64 > LONGEST_CALL_SECONDS);
        }
    }
    Ok(false)
}

/// The overlapped kernel wins only if it is clearly ahead of the plain one, which comes first.
fn best_of(kernels: &[Series]) -> usize {
    match kernels {
        [plain, overlapped] => {
            usize::from(recorder::ratio(overlapped, plain).standing == Standing::Ahead)
        }
        _ => 0,
    }
}
