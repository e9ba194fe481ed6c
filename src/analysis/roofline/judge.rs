//! Where one kernel stands: which limit applies to it, and what it has to gain.

use super::bare;
use super::limit::{Curves, floor, is_large};
use crate::base::units::Seconds;
use crate::device::Launch;
use crate::kernel::Access;
use crate::measure::Protocol;
use crate::report::{
    Bound, ComputeRoof, Judgement, MemoryLimit, Moved, Report, TimedWith, Traffic, UserKernel,
};

/// A kernel further above its limit than this is not there by noise.
const SUSPECT_SHARE: f64 = 1.05;

/// Cards of one model differ by up to 2% from DRAM.
pub const NOISY_SHARE: f64 = 1.02;

/// Where only the sum is known, the shares written that are tried: those of the measured mixes.
const ANY_MIX: [f64; 4] = [0.0, 1.0 / 3.0, 0.5, 1.0];

pub struct Judge<'a> {
    pub curves: Curves<'a>,
    pub compute_roofs: &'a [ComputeRoof],
}

/// With no word on how it was timed, a kernel is taken to run from DRAM, back to back.
pub fn timing_of(timed_with: Option<TimedWith>) -> (Protocol, Launch) {
    timed_with.map_or((Protocol::Stream, Launch::Eager), TimedWith::timing)
}

/// What a limit's rows include and the kernel's time may not: ncu does not time between events.
pub fn unseen_launch(report: &Report, kernel: &UserKernel, limit: &MemoryLimit) -> Option<Seconds> {
    floor(report, limit.timing())
        .filter(|_| kernel.timed_with == Some(TimedWith::Ncu) && !limit.bare)
}

/// The traffic, or each mix that it might be.
pub fn mixes(moved: Moved) -> Vec<Traffic> {
    let split = |total: u64, share: f64| {
        let bytes_written = ((total as f64 * share) as u64).min(total);
        Traffic { bytes_read: total - bytes_written, bytes_written }
    };
    match moved {
        _ if moved.total() == Some(0) => Vec::new(),
        Moved::Split(traffic) => vec![traffic],
        Moved::Total(total) => ANY_MIX.map(|share| split(total, share)).into(),
        Moved::Unknown => Vec::new(),
    }
}

impl Judge<'_> {
    pub fn judge(&self, kernel: UserKernel) -> Judgement {
        let (report, launch) = (self.curves.report, timing_of(kernel.timed_with).1);
        let roof = self.compute_roofs.iter().find(|r| r.unit == kernel.unit && kernel.flops > 0.0);
        let on_zeros = roof.and_then(|roof| time_on_zeros(roof, &kernel));
        let compute_seconds = on_zeros.or(roof.map(|roof| roof.tflop_per_s.time_for(kernel.flops)));
        // With its arithmetic left out, a matrix product would top a ranking.
        let is_blind = kernel.calls.is_some()
            && roof.is_none()
            && kernel.flops > 0.0
            && (kernel.unit.elements().is_some() || kernel.intensity() > 1.0);
        let limits = mixes(kernel.moved).into_iter().filter(|_| !is_blind);
        let limits = limits.filter_map(|traffic| self.memory(&kernel, traffic, compute_seconds));
        let (memory, bound) = limits.min_by(|a, b| a.0.seconds.0.total_cmp(&b.0.seconds.0)).unzip();
        let (limit_seconds, bound_by) = (memory.as_ref().zip(bound))
            .map(|(memory, bound)| {
                let unseen = unseen_launch(report, &kernel, memory).map_or(0.0, |launch| launch.0);
                let moving = Seconds((memory.seconds.0 - unseen).max(0.0));
                match compute_seconds {
                    Some(seconds) if seconds > moving => (seconds, Bound::Compute),
                    _ => (moving, bound),
                }
            })
            .unzip();
        let times = limit_seconds.zip(kernel.seconds);
        let credible = times.filter(|(limit, own)| limit.0 / own.0 <= SUSPECT_SHARE);
        // Its data is not the kernel's to change, so the way from there to zeros is no gain.
        let is_past_roof = on_zeros.is_some() && bound_by == Some(Bound::Compute);
        let gain = |(limit, own): (Seconds, Seconds)| match is_past_roof {
            true => Seconds(0.0),
            false => Seconds(kernel.count() as f64 * (own.0 - limit.0).max(0.0)),
        };
        let near_cache = kernel.moved.split().filter(|t| !is_large(report, t.total() as f64));
        let under = |protocol| self.curves.limit(kernel.access, (protocol, launch), near_cache?);
        let cache_bound = under(Protocol::Hot);
        // With a whole launch taken off, it could be faster than from the cache.
        let dram_bound = under(Protocol::Stream).map(|dram| match &cache_bound {
            Some(cache) if dram.bare && cache.seconds > dram.seconds => {
                MemoryLimit { seconds: cache.seconds, ..dram }
            }
            _ => dram,
        });
        Judgement {
            memory,
            limit_seconds,
            bound_by,
            share_of_limit: times.map(|(limit, own)| limit.0 / own.0),
            gain_seconds: credible.map(gain),
            compute_seconds,
            cache_bound,
            dram_bound,
            kernel,
        }
    }

    /// From rows that were timed as the kernel was. A profile, or a part that is not at hand, does
    /// without those.
    fn memory(
        &self,
        kernel: &UserKernel,
        traffic: Traffic,
        compute: Option<Seconds>,
    ) -> Option<(MemoryLimit, Bound)> {
        let (curves, report) = (&self.curves, self.curves.report);
        let is_traced = kernel.timed_with.is_some_and(TimedWith::is_traced);
        let own = match kernel.access {
            Access::Contiguous | Access::InPlace if is_traced => None,
            // A trace has no indices, and rows that beat a random order were not in one.
            access if is_traced => {
                let bound = memory_bound(report, Protocol::Hot, traffic.total());
                bare::less_launch(curves, access, Protocol::Hot, traffic, bound)
                    .filter(|(limit, _)| kernel.seconds.is_none_or(|own| limit.seconds <= own))
            }
            access => curves.limit(access, timing_of(kernel.timed_with), traffic).map(|limit| {
                let memory = memory_bound(report, limit.protocol, traffic.total());
                let bound = curves.bound(&limit, memory);
                (limit, bound)
            }),
        };
        if own.is_some() || !(is_profiled(kernel) || report.is_borrowed()) {
            return own;
        }
        bare::limit(curves, kernel, traffic).or_else(|| {
            // Where the arithmetic outlasts even DRAM, the cache's rate does not matter.
            let dram = bare::from_dram(curves, traffic);
            dram.filter(|(limit, _)| compute.is_some_and(|seconds| seconds > limit.seconds))
        })
    }
}

fn is_profiled(kernel: &UserKernel) -> bool {
    kernel.timed_with.is_some_and(TimedWith::is_traced)
        || kernel.calls.is_some() && kernel.timed_with == Some(TimedWith::Ncu)
}

/// A profile's counts are sure, so a product in it that passes the roof has data that draws less
/// power than random data does. None draws less than zeros.
fn time_on_zeros(roof: &ComputeRoof, kernel: &UserKernel) -> Option<Seconds> {
    let passes = roof.tflop_per_s.time_for(kernel.flops).0 > NOISY_SHARE * kernel.seconds?.0;
    let rate = roof.on_zeros_tflop_per_s.filter(|rate| rate.0 > roof.tflop_per_s.0)?;
    (passes && kernel.calls.is_some() && is_profiled(kernel)).then(|| rate.time_for(kernel.flops))
}

fn memory_bound(report: &Report, protocol: Protocol, traffic: u64) -> Bound {
    match protocol == Protocol::Hot && traffic <= report.device.cache_bytes {
        true => Bound::Cache,
        false => Bound::Dram,
    }
}
