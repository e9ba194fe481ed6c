//! The main job: every operation, protocol and size of a plan, tuned and measured into a report.

mod explain;
mod plan;
mod regime;
mod row;

pub use plan::{Plan, check_launches, check_multiprocessors, default_sizes};

use std::collections::HashMap;

use itertools::Itertools;

use crate::base::progress::{News, Progress};
use crate::base::units::{Seconds, Size};
use crate::device::{Config, Device, Error, Grid, Home, Launch, Result, Shape, Work};
use crate::experiment::recorder::{DOES_NOT_FIT, Notes, begin_report, fitting_sizes, keep};
use crate::kernel::{Access, FixedAxes, Workload};
use crate::measure::tune::{self, Tuner};
use crate::measure::{self, Bench, Layout, Lineup, Protocol, Scenario};
use crate::report::{Floor, Report, Row, Run};
use row::RowMaker;

/// What the searches of each space have found, at one effort. Every number of multiprocessors has
/// the same entry.
pub type Tuners = HashMap<(Workload, Option<FixedAxes>), Tuner>;

/// Whatever stops it early becomes a warning, and the finished rows are kept.
pub fn run(device: &mut dyn Device, plan: &Plan, run: Run, progress: &dyn Progress) -> Report {
    run_after(&mut Tuners::new(), device, plan, run, progress)
}

/// As `run`, starting from what earlier sweeps of the device have found.
pub fn run_after(
    tuners: &mut Tuners,
    device: &mut dyn Device,
    plan: &Plan,
    run: Run,
    progress: &dyn Progress,
) -> Report {
    let report = begin_report(device, run, plan.effort, plan.ring_bytes, progress);
    let mut sweep = Sweep { plan, progress, report, tuners, notes: Notes::default() };
    let ending = plan.workloads().try_for_each(|workload| sweep.workload(device, workload));
    sweep.notes.close(&mut sweep.report, ending);
    sweep.report
}

/// A bench for the sizes that fit, if any does, and those sizes. The report names the others. The
/// side-aware kernels of `space` can compete on it.
pub fn bench_for<'a>(
    device: &'a mut dyn Device,
    progress: &'a dyn Progress,
    report: &mut Report,
    (workload, protocols, space): (Workload, &[Protocol], &[Config]),
    sizes: &[u64],
) -> Result<(Option<Bench<'a>>, Vec<u64>)> {
    let Some(&largest) = sizes.last() else { return Ok((None, Vec::new())) };
    let is_near = workload.access == Access::NearSide;
    let usable_bytes = device.usable_memory(if is_near { Home::BySide } else { Home::Device })?;
    let scratch = measure::scratch_bytes(device, workload.op, protocols, largest, usable_bytes);
    let mut layout = Layout::new(workload, report.method.ring_bytes, scratch, usable_bytes);
    layout.seeks_sides = space.iter().any(|config| config.kernel.variant.family.keeps_to_a_side)
        && tune::has_paced_contenders(device, workload.op, largest, space);
    let fitting = fitting_sizes(report, workload.to_string(), layout, sizes);
    if fitting.is_empty() {
        return Ok((None, fitting));
    }
    Ok((Some(Bench::new(device, progress, layout, &fitting)?), fitting))
}

struct Sweep<'a> {
    plan: &'a Plan,
    progress: &'a dyn Progress,
    report: Report,
    tuners: &'a mut Tuners,
    notes: Notes,
}

impl Sweep<'_> {
    fn workload(&mut self, device: &mut dyn Device, workload: Workload) -> Result<()> {
        let plan = self.plan;
        let mut spaces = Vec::new();
        for fixed in plan.fixed_per_row() {
            let space = plan::space_within(device, workload, fixed.as_ref())
                .map(|all| plan.worth_trying(all));
            spaces.push((fixed, space.map_err(|unfit| Error::Failed(unfit.to_string()))?));
        }
        let modes = plan.protocols.iter().flat_map(|&p| plan.launches.iter().map(move |&l| (p, l)));
        let total = plan.workloads().map(|w| plan.sizes_of(w).len()).sum::<usize>()
            * modes.clone().count()
            * spaces.len();
        let (sizes, refusal) = (plan.sizes_of(workload), plan::refusal(device, workload));
        let lacks_sides = refusal.is_none()
            && workload.access == Access::NearSide
            && device.usable_memory(Home::BySide)? == 0;
        let refusal = refusal.or(lacks_sides.then_some(plan::NO_SIDES));
        self.progress.step(self.report.rows.len(), total, &format!("{workload}: filling buffers"));
        let wanted = (workload, plan.protocols.as_slice(), spaces[0].1.as_slice());
        let is_possible = |&bytes: &u64| {
            workload.is_ordinary() || refusal.or(workload.refusal_at(bytes)).is_none()
        };
        let possible = sizes.iter().copied().filter(is_possible).collect_vec();
        let (mut bench, fitting) =
            bench_for(device, self.progress, &mut self.report, wanted, &possible)?;

        for (protocol, launch) in modes {
            let floor = match &mut bench {
                Some(bench) => self.floor(bench, protocol, launch)?,
                None => Seconds(0.0),
            };
            for (fixed, space) in &spaces {
                let any_count = |fixed: FixedAxes| FixedAxes {
                    multiprocessors: fixed.multiprocessors.and(Some(0)),
                    ..fixed
                };
                let tuner = self.tuners.entry((workload, fixed.clone().map(any_count)));
                let tuner = tuner.or_insert_with(|| Tuner::new(plan.effort));
                if let Some(count) = fixed.as_ref().and_then(|fixed| fixed.multiprocessors) {
                    tuner.move_to(count);
                }
                let mut maker = RowMaker { plan, space, tuner, floor };
                for &bytes in &sizes {
                    let step = format!("{workload} {}", Size(bytes));
                    self.progress.step(self.report.rows.len(), total, &step);
                    let blank = Row::blank(workload, bytes, protocol, launch, fixed.clone())
                        .on_ring(plan.ring_bytes);
                    let bench = bench.as_mut().filter(|_| fitting.contains(&bytes));
                    let row = match (bench, refusal.or(workload.refusal_at(bytes))) {
                        (None, _) if possible.contains(&bytes) => blank.skipped(DOES_NOT_FIT),
                        (None, reason) | (_, reason @ Some(_)) => {
                            blank.skipped(reason.unwrap_or(DOES_NOT_FIT))
                        }
                        (Some(bench), None) => {
                            maker.measure(blank, bench, &mut self.notes, &mut self.report)?
                        }
                    };
                    keep(&mut self.report.rows, row, self.progress);
                }
            }
        }
        Ok(())
    }

    /// The time of an empty launch, measured once for each protocol and launch mode.
    fn floor(&mut self, bench: &mut Bench, protocol: Protocol, launch: Launch) -> Result<Seconds> {
        let key = format!("{protocol}/{launch}");
        if let Some(known) = self.report.floors.iter().find(|floor| floor.key == key) {
            return Ok(known.seconds);
        }
        let work = Work::Empty { beside: Shape::new(1, Grid::Blocks(1)) };
        let timer = bench.timer(Scenario::aligned(1, protocol, launch), work)?;
        let mut lineup = Lineup::new(0);
        lineup.enter(bench, &key, timer, [work])?;
        let series = lineup.confirm(bench, self.plan.confirm_budget())?;
        let seconds = Seconds(series[0].seconds().value);
        let floor = Floor { key, protocol, launch, seconds };
        self.progress.news(News::Item("floors".into(), serde_json::json!(floor)));
        self.report.floors.push(floor);
        Ok(seconds)
    }
}
