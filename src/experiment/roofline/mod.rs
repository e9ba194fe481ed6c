//! Measuring what a roofline needs: bandwidth by mix and protocol, then each arithmetic unit.

mod fma;
mod gemm;
mod matrix;
mod memory;
pub mod own;
mod sample;

use std::cell::Cell;

use itertools::iproduct;

pub use memory::Memory;

use crate::base::progress::{News, Progress};
use crate::base::warning::Warning;
use crate::device::{Compute, Device, Error, Result};
use crate::experiment::recorder::{self, Notes};
use crate::experiment::{hierarchy, sweep};
use crate::kernel::Precision;
use crate::measure::tune::Effort;
use crate::report::{ComputeRow, Load, Report, Run, Status};
use crate::spec::Unit;

pub struct Plan {
    pub memory: Memory,
    pub units: Vec<Unit>,
    pub effort: Effort,
}

/// Whatever stops it early becomes a warning, and what was finished is kept.
pub fn run(device: &mut dyn Device, plan: &Plan, run: Run, progress: &dyn Progress) -> Report {
    let mut report = recorder::begin_report(device, run, plan.effort, None, progress);
    let sweeps = plan.memory.sweeps(device.info(), device.abilities().has_graphs, plan.effort);
    let units = if device.compute().is_some() { plan.units.as_slice() } else { &[] };
    let rows: usize = sweeps.iter().map(|sweep| sweep.sizes.len()).sum();
    // `--sizes` names every size that is to be measured, and a level has footprints of its own.
    let levels = if plan.memory.sizes.is_none() { device.levels().map().tiers.len() } else { 0 };
    // A sustained load leaves the device hot, so it follows the bursts of every unit.
    let loads: &[_] =
        if plan.effort == Effort::Quick { &[Load::Burst] } else { &[Load::Burst, Load::Sustained] };
    let total = rows + levels + loads.len() * units.len();
    let progress = Overall { progress, done: Cell::new(0), total };

    // Memory comes first: it brings the clocks up, and GEMM would leave the device hot.
    let mut tuners = sweep::Tuners::new();
    for sweep in &sweeps {
        let part = sweep::run_after(&mut tuners, device, sweep, report.run.clone(), &progress);
        memory::merge(&mut report, part);
        progress.done.set(report.rows.len());
        if report.stopped_early().is_some() {
            return report;
        }
    }
    if levels > 0 {
        hierarchy::roofs(device, &mut report, plan.effort, &progress);
        progress.done.set(report.rows.len() + levels);
        if report.stopped_early().is_some() {
            return report;
        }
    }
    if let Some(device) = device.compute() {
        let mut session = Session { device, progress: &progress, report: &mut report };
        let ending = iproduct!(loads, units).enumerate().try_for_each(|(index, (&load, &unit))| {
            progress.step(index, total, &unit.to_string());
            session.unit(unit, load)
        });
        // A power cap under GEMM is usual, so it is in each row's conditions and is no warning.
        Notes::default().close(&mut report, ending);
    }
    report
}

/// Counts the steps of several sweeps as one.
struct Overall<'a> {
    progress: &'a dyn Progress,
    done: Cell<usize>,
    total: usize,
}

impl Progress for Overall<'_> {
    fn step(&self, index: usize, _: usize, what: &str) {
        self.progress.step(self.done.get() + index, self.total, what);
    }

    fn news(&self, news: News) {
        self.progress.news(news);
    }

    fn cancelled(&self) -> bool {
        self.progress.cancelled()
    }
}

/// The measuring of compute roofs.
struct Session<'a> {
    device: &'a mut dyn Compute,
    progress: &'a dyn Progress,
    report: &'a mut Report,
}

impl Session<'_> {
    fn unit(&mut self, unit: Unit, load: Load) -> Result<()> {
        if self.progress.cancelled() {
            return Err(Error::Cancelled);
        }
        let ending = match unit {
            _ if load == Load::Sustained => self.sustain(unit),
            Unit::Fp32Vector => self.vector(unit, Precision::Fp32),
            Unit::Fp64Vector => self.vector(unit, Precision::Fp64),
            _ => self.tensor(unit),
        };
        self.device.release();
        ending
    }

    fn blank(&self, unit: Unit, matrix_size: Option<u32>, load: Load) -> ComputeRow {
        ComputeRow::blank(unit, matrix_size, load, &self.report.device.name)
    }

    fn keep(&mut self, row: ComputeRow) -> Result<()> {
        recorder::keep(&mut self.report.compute, row, self.progress);
        Ok(())
    }

    fn keep_corrupt(&mut self, blank: ComputeRow, detail: String) -> Result<()> {
        let warning = Warning::WrongArithmetic { key: blank.key.clone(), detail };
        self.progress.news(News::WrongData(warning.clone()));
        self.report.warn(warning);
        self.keep(ComputeRow { status: Status::Corrupt, ..blank })
    }
}
