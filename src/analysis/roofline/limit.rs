//! The limit at a size and a mix, from a report.

use std::cmp::Ordering;
use std::collections::HashMap;

use itertools::Itertools;

use crate::base::units::{Bandwidth, Seconds};
use crate::base::warning::Warning;
use crate::device::Launch;
use crate::kernel::{Access, Op, Workload};
use crate::measure::Protocol;
use crate::report::{
    Bound, Footing, Measurement, MemoryLimit, Regime, Report, Row, Status, Traffic,
};

/// Mixes whose written shares are this close count as one: weights beside a copy do not change it.
const SAME_MIX: f64 = 0.01;

/// With no operation on its other side, a mix can be this far from the nearest. An H100's write
/// and copy are up to 18% apart in time, so a tenth of the way between them is about 2%.
const NEAR_MIX: f64 = 0.05;

/// With no pin rate to go by, how many times the largest row's size its rate is carried on to.
const FARTHEST: f64 = 2.0;

/// Where the cache runs out, how many times its neighbour's size a row may be to enclose a size.
const WIDEST_BEND: f64 = 2.01;

/// Sizes this close count as one, as do those within one f32 of each buffer.
const SAME_SIZE: f64 = 0.001;
const SAME_BYTES: f64 = 12.0;

/// One thread does all the loads and stores of a mix, with four loads in flight at most. With more
/// than 4:1 has, a small call leaves the device idle where another kernel would not.
const MOST_STREAMS_WHEN_SMALL: u64 = 5;

/// A report takes no time of 0.
pub const SHORTEST: f64 = 1e-9;

type Timing = (Protocol, Launch);
type Curve<'a> = Vec<(&'a Row, &'a Measurement)>;

/// What a row allows an ordinary kernel: the better of its plain kernel and memcpy. `None` for a
/// row that was narrowed by fixed axes or a ring, or that cannot be right.
pub fn allowed<'a>(row: &'a Row, report: &Report) -> Option<&'a Measurement> {
    let is_free = row.status == Status::Ok && row.fixed.is_none() && row.ring_bytes.is_none();
    let met_cache = row.protocol == Protocol::Stream && row.regime == Some(Regime::Cache);
    let memcpy = row.vendor.iter().filter(|_| row.op == Op::Copy);
    let timed =
        memcpy.chain(&row.plain).filter(|m| m.verified && m.seconds.0 > 0.0 && m.gb_per_s.0 > 0.0);
    let best = timed.min_by(|a, b| a.seconds.0.total_cmp(&b.seconds.0))?;
    let is_impossible = row.regime == Some(Regime::Dram)
        && report.theoretical.pin_rate_gb_per_s.is_some_and(|pin_rate| best.gb_per_s > pin_rate);
    let has_spilled = (report.warnings.iter())
        .any(|entry| matches!(&entry.warning, Warning::Collapse { key, .. } if *key == row.key));
    let is_starved = row.op.streams() > MOST_STREAMS_WHEN_SMALL && row.regime != Some(Regime::Dram);
    (is_free && !is_starved && !met_cache && !is_impossible && !has_spilled).then_some(best)
}

/// One workload's rows under one timing, in rising size, each with what it allows.
pub fn limit_curve(report: &Report, workload: impl Into<Workload>, timing: Timing) -> Curve<'_> {
    let workload = workload.into();
    let rows = report
        .rows
        .iter()
        .filter(|row| row.workload() == workload && (row.protocol, row.launch) == timing);
    let mut curve: Vec<_> = rows.filter_map(|row| Some((row, allowed(row, report)?))).collect();
    curve.sort_by_key(|(row, _)| row.bytes);
    curve
}

/// The six operations, then the mixes that a report has rows of.
pub fn ops_of(report: &Report) -> Vec<Op> {
    Op::ALL.into_iter().chain(report.rows.iter().map(|row| row.op)).unique().collect()
}

pub fn written_share(op: Op) -> f64 {
    op.reads_and_writes().1 as f64 / op.streams() as f64
}

/// Of these operations, the one with this mix, else the one on each side of it that has one. Of two
/// with one mix, the earlier is taken.
pub fn nearest_mixes(ops: &[Op], share: f64) -> Vec<Op> {
    let gap = |op: &Op| written_share(*op) - share;
    let nearest = |side: fn(f64) -> bool| {
        let candidates = ops.iter().copied().filter(|op| side(gap(op)));
        candidates.min_by(|a, b| gap(a).abs().total_cmp(&gap(b).abs()))
    };
    match nearest(|gap| gap.abs() <= SAME_MIX) {
        Some(same) => vec![same],
        None => {
            [nearest(|gap| gap < 0.0), nearest(|gap| gap > 0.0)].into_iter().flatten().collect()
        }
    }
}

/// Whether the operations that have this access pattern could give a limit at this mix.
pub fn is_within_reach(access: Access, share: f64) -> bool {
    let ops = Op::ALL.into_iter().filter(|&op| Workload { op, access }.refusal().is_none());
    match nearest_mixes(&ops.collect_vec(), share)[..] {
        [op] => (written_share(op) - share).abs() <= NEAR_MIX,
        ref ops => ops.len() == 2,
    }
}

/// The least time for this traffic under this timing; `None` if no rows reach its size and mix.
pub fn memory_limit(
    report: &Report,
    access: Access,
    timing: Timing,
    traffic: Traffic,
) -> Option<MemoryLimit> {
    Curves::of(report).limit(access, timing, traffic)
}

/// A curve's traffic and seconds.
struct Times {
    points: Vec<(f64, f64)>,
    /// Whether the first is bound by launching.
    starts_flat: bool,
}

/// A report's limit curves, found once for any number of kernels.
pub struct Curves<'a> {
    pub report: &'a Report,
    ops: Vec<Op>,
    all: HashMap<(Workload, Timing), Times>,
}

impl<'a> Curves<'a> {
    pub fn of(report: &'a Report) -> Curves<'a> {
        let kinds =
            report.rows.iter().map(|row| (row.workload(), (row.protocol, row.launch))).unique();
        let all = kinds.map(|(of, timing)| {
            let curve = limit_curve(report, of, timing);
            let traffic = |row: &Row| row.bytes as f64 * of.op.streams() as f64;
            let points = curve.iter().map(|(row, best)| (traffic(row), best.seconds.0)).collect();
            let starts_flat =
                curve.first().is_some_and(|(row, _)| row.regime == Some(Regime::Launch));
            ((of, timing), Times { points, starts_flat })
        });
        Curves { report, ops: ops_of(report), all: all.collect() }
    }

    /// As `memory_limit`.
    pub fn limit(
        &self,
        access: Access,
        (protocol, launch): Timing,
        traffic: Traffic,
    ) -> Option<MemoryLimit> {
        let mut streams = self.streams(access, launch, traffic);
        if protocol == Protocol::Stream {
            return streams.next();
        }
        let own = from_own_rows(self, access, (protocol, launch), traffic);
        if protocol != Protocol::Hot || !is_large(self.report, traffic.total() as f64) {
            return own;
        }
        // Far past the cache, a loop over one buffer and a loop over many are the same measurement.
        let stand_ins = streams.map(|limit| self.less_last_help(limit, launch, traffic));
        let goes_at_pin_rate = pin_rate(self.report, access).is_some();
        own.into_iter().chain(stand_ins).min_by(|a, b| {
            let faster = a.seconds.0.total_cmp(&b.seconds.0);
            match (a.mix, a.size).cmp(&(b.mix, b.size)) {
                // A row that is carried far grows too loose at the pin rate, and too slow at its own.
                Ordering::Equal if a.size == Footing::Extrapolated => match goes_at_pin_rate {
                    true => faster.reverse(),
                    false => faster,
                },
                surer => surer,
            }
        })
    }

    /// From `stream` rows of this launch, then from eager ones: a graph saves no more than the launch.
    fn streams(
        &self,
        access: Access,
        launch: Launch,
        traffic: Traffic,
    ) -> impl Iterator<Item = MemoryLimit> {
        [launch, Launch::Eager].into_iter().dedup().filter_map(move |rows| {
            let limit = from_own_rows(self, access, (Protocol::Stream, rows), traffic)?;
            Some(if rows == launch { limit } else { self.without_launch(limit) })
        })
    }

    /// Where traffic becomes large, the cache still saves a loop a few percent. That fades by twice
    /// the size, so that a limit has no step where `stream` takes over.
    fn less_last_help(&self, stream: MemoryLimit, launch: Launch, traffic: Traffic) -> MemoryLimit {
        let edge = Regime::large_traffic(self.report.device.cache_bytes);
        let times = traffic.total() as f64 / edge as f64;
        let at_edge = |timing| {
            from_own_rows(self, stream.access, timing, traffic.divided_by(times))
                .filter(|limit| limit.size != Footing::Extrapolated)
        };
        let help = || {
            let (hot, cold) = (at_edge((Protocol::Hot, launch))?, at_edge(stream.timing())?);
            let cold = if stream.bare { self.without_launch(cold) } else { cold };
            Some((cold.seconds.0 - hot.seconds.0) * (2.0 - times))
        };
        match (times < 2.0).then(help).flatten().filter(|&help| help > 0.0) {
            Some(help) => MemoryLimit {
                seconds: Seconds((stream.seconds.0 - help).max(SHORTEST)),
                size: stream.size.max(Footing::Interpolated),
                ..stream
            },
            None => stream,
        }
    }

    pub fn without_launch(&self, limit: MemoryLimit) -> MemoryLimit {
        let seconds = Seconds((limit.seconds.0 - self.empty_launch(&limit)).max(SHORTEST));
        MemoryLimit { seconds, bare: true, ..limit }
    }

    /// `memory`, unless launching takes most of the limit's time.
    pub fn bound(&self, limit: &MemoryLimit, memory: Bound) -> Bound {
        match limit.seconds.0 < Regime::LAUNCH_BOUND * self.empty_launch(limit) {
            true => Bound::Launch,
            false => memory,
        }
    }

    fn empty_launch(&self, limit: &MemoryLimit) -> f64 {
        floor(self.report, limit.timing()).map_or(0.0, |launch| launch.0)
    }
}

pub fn is_large(report: &Report, traffic: f64) -> bool {
    traffic >= Regime::large_traffic(report.device.cache_bytes) as f64
}

/// No byte beats the pins. A pattern comes nowhere near them, so that bound would promise it a gain.
fn pin_rate(report: &Report, access: Access) -> Option<Bandwidth> {
    report.theoretical.pin_rate_gb_per_s.filter(|_| access.is_contiguous())
}

/// The time of an empty launch.
pub fn floor(report: &Report, timing: Timing) -> Option<Seconds> {
    Some(report.floors.iter().find(|floor| (floor.protocol, floor.launch) == timing)?.seconds)
}

/// Each operation is taken at the same total traffic. Between two operations, time is linear in the
/// share of bytes written.
fn from_own_rows(
    curves: &Curves,
    access: Access,
    timing: Timing,
    traffic: Traffic,
) -> Option<MemoryLimit> {
    let at_size =
        |op| Some((op, time_at(curves, Workload { op, access }, timing, traffic.total())?));
    let mut times: Vec<_> = curves.ops.iter().copied().filter_map(at_size).collect();
    times.sort_by(|(_, a), (_, b)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let (known, share): (Vec<Op>, _) =
        (times.iter().map(|t| t.0).collect(), traffic.written_share());
    let ops = nearest_mixes(&known, share);
    let time = |op| times.iter().find(|(of, _)| *of == op).map(|&(_, time)| time);
    let (mix, (size, seconds)) = match ops[..] {
        [op] if (written_share(op) - share).abs() <= SAME_MIX => (Footing::Measured, time(op)?),
        [op] if (written_share(op) - share).abs() <= NEAR_MIX => (Footing::Extrapolated, time(op)?),
        [below, above] => {
            let (low, high) = (time(below)?, time(above)?);
            let ends = [(written_share(below), low.1), (written_share(above), high.1)];
            (Footing::Interpolated, (low.0.max(high.0), on_line(ends, share)))
        }
        _ => return None,
    };
    let (protocol, launch) = timing;
    let (seconds, bare, origin) = (Seconds(seconds), false, None);
    Some(MemoryLimit { seconds, protocol, launch, size, mix, ops, access, bare, origin })
}

/// For each operation that a limit rests on, its row at this traffic or the nearest below it.
pub fn rows_behind<'a>(report: &'a Report, limit: &MemoryLimit, traffic: Traffic) -> Vec<&'a Row> {
    let reach = (1.0 + SAME_SIZE) * traffic.total() as f64 + SAME_BYTES;
    let row = |&op: &Op| {
        let curve = limit_curve(report, Workload { op, access: limit.access }, limit.timing());
        let below = curve.iter().rfind(|(row, _)| row.bytes as f64 * op.streams() as f64 <= reach);
        Some(below.or(curve.first())?.0)
    };
    limit.ops.iter().filter_map(row).collect()
}

fn time_at(
    curves: &Curves,
    workload: Workload,
    timing: Timing,
    traffic: u64,
) -> Option<(Footing, f64)> {
    let access = workload.access;
    let (report, wanted) = (curves.report, traffic as f64);
    let Times { points, starts_flat } = curves.all.get(&(workload, timing))?;
    let gap = |point: &&(f64, f64)| (point.0 - wanted).abs();
    let &(near, seconds) = points.iter().min_by(|a, b| gap(a).total_cmp(&gap(b)))?;
    if (near - wanted).abs() <= SAME_BYTES.max(SAME_SIZE * wanted) {
        return Some((Footing::Measured, seconds));
    }
    let empty_launch = |(_, seconds): (f64, f64)| {
        (0.0, floor(report, timing).map_or(0.0, |floor| floor.0.min(seconds)))
    };
    if let Some(&[below, above]) = points.windows(2).find(|p| (p[0].0..p[1].0).contains(&wanted)) {
        let between = on_line([below, above], wanted);
        // Under an access pattern, the cache's help fades over a wide range of sizes.
        if !access.is_contiguous() && above.0 > WIDEST_BEND * below.0 {
            return None;
        }
        // A copy begins to miss the cache well before it fills it, and a strided one sooner still.
        let may_bend = timing.0 == Protocol::Hot
            && (above.0 > report.device.cache_bytes as f64 / 2.0 || !access.is_contiguous())
            && !is_large(report, below.0);
        // The bend may lie just under the upper row, and a limit must never be too slow.
        let still_cached = on_line([empty_launch(below), below], wanted);
        return match may_bend {
            true if above.0 > WIDEST_BEND * below.0 => None,
            true if still_cached < between => Some((Footing::Extrapolated, still_cached)),
            _ => Some((Footing::Interpolated, between)),
        };
    }
    // Past either end, only the two plateaus can be carried on.
    if is_large(report, wanted.min(near)) {
        let scaled = seconds * wanted / near;
        // Scaling up would multiply the row's launch cost and ramp.
        let seconds = match pin_rate(report, access) {
            // The cache serves more of a smaller gather, which would beat the larger one's rate.
            _ if wanted < near && access.is_shuffled() => return None,
            _ if wanted < near => scaled,
            Some(pin_rate) => scaled.min(seconds + (wanted - near) / (1e9 * pin_rate.0)),
            None if wanted <= FARTHEST * near => scaled,
            None => return None,
        };
        Some((Footing::Extrapolated, seconds))
    } else if wanted < near && *starts_flat {
        Some((Footing::Extrapolated, on_line([empty_launch(points[0]), points[0]], wanted)))
    } else {
        None
    }
}

fn on_line([(x0, y0), (x1, y1)]: [(f64, f64); 2], x: f64) -> f64 {
    y0 + (y1 - y0) * (x - x0) / (x1 - x0)
}
