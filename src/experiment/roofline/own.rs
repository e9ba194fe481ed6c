//! Measuring only what the limit of one kernel rests on, in a few seconds.

use itertools::Itertools;

use super::Session;
use super::memory::{own_ops, own_sizes};
use crate::analysis::roofline::timing_of;
use crate::base::progress::Progress;
use crate::base::units::GIB;
use crate::device::{Device, DeviceInfo};
use crate::experiment::recorder::{self, Notes};
use crate::experiment::sweep;
use crate::kernel::Workload;
use crate::measure::tune::{Effort, Goal};
use crate::report::{Load, Regime, Report, Row, Run, UserKernel};
use crate::spec::Unit;

/// That of a triad on 4 GiB, with some to spare. No rate grows beyond it.
const MOST_EXACT_TRAFFIC: u64 = 13 * GIB;

/// In multiples of large traffic: two rows whose line reaches any greater size.
const STAND_INS: [u64; 2] = [4, 8];

/// Sizes are rounded up to this many bits, which keeps them within what counts as one size.
const SIZE_BITS: u32 = 12;

/// Sets of blank rows, each of which would give the limit. The best comes first.
pub fn rows_for(kernel: &UserKernel, device: &DeviceInfo) -> Vec<Vec<Row>> {
    let Some(traffic) = kernel.moved.split() else { return Vec::new() };
    let (protocol, launch) = timing_of(kernel.timed_with);
    let workload = |op| Workload { op, access: kernel.access };
    let ops = own_ops(kernel.access, traffic);
    let rows = |totals: &[u64]| {
        let pairs = ops.iter().cartesian_product(totals);
        let rows = pairs.flat_map(|(&op, total)| {
            let bytes = total.div_ceil(op.streams());
            let step = 1 << (bytes.ilog2() + 1).saturating_sub(SIZE_BITS);
            let sizes = own_sizes(workload(op), bytes.next_multiple_of(step), true).into_iter();
            let sizes = sizes.map(move |bytes| workload(op).size_for(bytes)).dedup();
            sizes.map(move |bytes| Row::blank(workload(op), bytes, protocol, launch, None))
        });
        rows.collect_vec()
    };
    let stand_ins = STAND_INS.map(|times| times * Regime::large_traffic(device.cache_bytes));
    // The line of an access pattern is not carried on so far.
    let has_stand_ins = traffic.total() > stand_ins[1] && kernel.access.is_contiguous();
    let is_exact = traffic.total() <= MOST_EXACT_TRAFFIC || !has_stand_ins;
    let exact = is_exact.then(|| rows(&[traffic.total()]));
    exact.into_iter().chain(has_stand_ins.then(|| rows(&stand_ins))).collect()
}

/// The rows share an access pattern and a timing, and each operation's sizes rise.
pub fn measure_rows(
    device: &mut dyn Device,
    rows: &[Row],
    run: Run,
    progress: &dyn Progress,
) -> Report {
    let mut report = recorder::begin_report(device, run, Effort::Default, None, progress);
    for curve in rows.chunk_by(|a, b| a.op == b.op) {
        let Row { op, access, protocol, launch, .. } = curve[0];
        let plan = sweep::Plan {
            accesses: vec![access],
            protocols: vec![protocol],
            launches: vec![launch],
            goal: Goal::OneLimit,
            ..sweep::Plan::of(
                vec![op],
                curve.iter().map(|row| row.bytes).collect(),
                Effort::Default,
            )
        };
        let part = sweep::run(device, &plan, report.run.clone(), progress);
        super::memory::merge(&mut report, part);
        if report.stop().is_some() {
            break;
        }
    }
    report
}

pub fn measure_unit(
    device: &mut dyn Device,
    unit: Unit,
    run: Run,
    progress: &dyn Progress,
) -> Report {
    let mut report = recorder::begin_report(device, run, Effort::Default, None, progress);
    if let Some(device) = device.compute() {
        let ending = Session { device, progress, report: &mut report }.unit(unit, Load::Burst);
        Notes::default().close(&mut report, ending);
    }
    report
}
