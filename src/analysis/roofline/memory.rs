//! A kernel's memory limit: the curve that was timed as it was, or a looser bound where there is none,
//! and what a profile tells of the bytes that have to cross DRAM's pins.

use itertools::Itertools;

use super::curve::SHORTEST;
use super::limit::Curves;
use super::pattern::slowdown;
use super::rows::Timing;
use crate::base::units::{Bandwidth, LARGEST_SIZE, Seconds};
use crate::device::Launch;
use crate::kernel::Access;
use crate::measure::Protocol;
use crate::report::{
    Bound, Footing, MemoryLimit, Moved, Regime, Report, RoofOrigin, TimedWith, Traffic, UserKernel,
};
use crate::spec;

/// A kernel further above its limit than this is not there by noise.
pub const SUSPECT_SHARE: f64 = 1.05;

/// Cards of one model differ by up to 2% from DRAM.
pub const NOISY_SHARE: f64 = 1.02;

type Peak = Option<(Bandwidth, RoofOrigin)>;

/// What a report says of its device's memory.
#[derive(Clone, Debug)]
pub struct Memory {
    pub curves: Curves,
    launches: Vec<(Timing, f64)>,
    cache_bytes: u64,
    /// No byte crosses DRAM's pins faster.
    pin_rate: Option<Bandwidth>,
    /// It cannot be given more rows, so theoretical peaks stand in for them.
    is_borrowed: bool,
    dram_peak: Peak,
    cache_peak: Peak,
}

impl Memory {
    pub fn of(report: &Report) -> Memory {
        let (peaks, is_borrowed) = (&report.theoretical, report.is_borrowed());
        let cache_peak = spec::most_from_cache(&report.device.name);
        let launches = report.floors.iter().map(|f| ((f.protocol, f.launch), f.seconds.0));
        Memory {
            curves: Curves::of(report),
            launches: launches.collect(),
            cache_bytes: report.device.cache_bytes,
            pin_rate: peaks.pin_rate_gb_per_s.or(peaks.datasheet_gb_per_s.filter(|_| is_borrowed)),
            is_borrowed,
            dram_peak: super::theoretical(report).filter(|_| is_borrowed),
            cache_peak: cache_peak.filter(|_| is_borrowed).zip(Some(RoofOrigin::Datasheet)),
        }
    }

    pub fn is_large(&self, traffic: Traffic) -> bool {
        traffic.total() >= Regime::large_traffic(self.cache_bytes)
    }

    /// The time of an empty one, or 0.
    fn launch(&self, timing: Timing) -> f64 {
        let of = |timing| self.launches.iter().find(|launch| launch.0 == timing);
        let like = (timing.0 == Protocol::Hot).then_some((Protocol::Stream, timing.1));
        of(timing).or_else(|| of(like?)).map_or(0.0, |launch| launch.1)
    }

    fn unseen_launch(&self, kernel: &UserKernel, limit: &MemoryLimit) -> f64 {
        if kernel.lacks_launch_of(limit) { self.launch(limit.timing()) } else { 0.0 }
    }

    /// In the terms in which the kernel was timed.
    pub fn seconds(&self, kernel: &UserKernel, limit: &MemoryLimit) -> f64 {
        (limit.seconds.0 - self.unseen_launch(kernel, limit)).max(0.0)
    }

    /// Whether it gets a looser bound where rows are lacking, and not the advice to measure them.
    pub fn may_be_loose(&self, kernel: &UserKernel) -> bool {
        self.is_borrowed
            || kernel.is_profiled()
            || kernel.timed_with.is_some_and(TimedWith::is_traced)
    }

    /// The tightest limit that holds. A trace has no indices and no addresses, so a kernel that beats
    /// a random order was not in one, one that beats DRAM found its inputs in the cache, and one that
    /// beats a loop left its last writes there.
    pub fn limit(&self, kernel: &UserKernel, traffic: Traffic) -> Option<MemoryLimit> {
        let is_traced = kernel.timed_with.is_some_and(TimedWith::is_traced);
        let own = self.measured(kernel, kernel.access, traffic);
        if !self.may_be_loose(kernel) {
            return own;
        }
        let flat = match kernel.access {
            Access::Contiguous => own.clone(),
            _ => self.measured(kernel, Access::Contiguous, traffic),
        };
        let flat = flat.or_else(|| {
            let loose = self.within_pins(kernel, traffic, self.loose(kernel, traffic)?);
            Some(self.held(kernel, Access::Contiguous, traffic, loose))
        });
        let holds = |limit: &MemoryLimit, share: f64| {
            kernel.seconds.is_none_or(|time| self.seconds(kernel, limit) <= share * time.0)
        };
        let modelled = || self.modelled(kernel, traffic, flat.as_ref()?);
        let patterned = own
            .or_else(modelled)
            .filter(|limit| !(is_traced || limit.modelled) || holds(limit, SUSPECT_SHARE));
        let limit = patterned.or(flat).map(|looped| {
            let is_beaten = is_traced && !holds(&looped, NOISY_SHARE);
            let single = is_beaten.then(|| self.single_call(kernel, traffic)).flatten();
            single.filter(|single| holds(single, NOISY_SHARE)).unwrap_or(looped)
        });
        let [by_rows, by_pins] = self.known_to_cross(kernel, traffic);
        // A trace shows only some of what crosses the pins, which is too little for a limit by itself.
        let by_pins = by_pins.filter(|_| !is_traced || limit.is_some());
        let from_dram = (by_rows.filter(|dram| holds(dram, NOISY_SHARE)))
            .or(by_pins.filter(|dram| !is_traced || holds(dram, NOISY_SHARE)));
        let seconds = |limit: &MemoryLimit| self.seconds(kernel, limit);
        from_dram.into_iter().chain(limit).max_by(|a, b| seconds(a).total_cmp(&seconds(b)))
    }

    /// What sets a limit. It is never DRAM where the bytes go faster than its pins allow.
    pub fn bound(&self, kernel: &UserKernel, traffic: Traffic, limit: &MemoryLimit) -> Bound {
        let launch = self.launch(limit.timing());
        let with_launch = limit.seconds.0 + if limit.bare { launch } else { 0.0 };
        let fits =
            limit.protocol == Protocol::Hot && footprint(kernel, traffic) <= self.cache_bytes;
        let bytes = limit.dram_bytes.unwrap_or(traffic.total()) as f64;
        // A launch that was added and taken off again leaves a rounding error.
        let passes_pins = self.at_pin_rate(bytes) > (1.0 + 1e-12) * self.seconds(kernel, limit);
        if with_launch < Regime::LAUNCH_BOUND * launch {
            Bound::Launch
        } else if fits || passes_pins {
            Bound::Cache
        } else {
            Bound::Dram
        }
    }

    /// What ncu's figures tell only once the GPU is known: the bytes at a share of DRAM's peak, and that
    /// of the sectors written no more than a cache stayed behind.
    pub fn with_bytes(&self, mut kernel: UserKernel) -> UserKernel {
        let at_share = || Some(kernel.dram_share? * kernel.seconds?.0 * 1e9 * self.pin_rate?.0);
        if let Some(bytes @ 1..=LARGEST_SIZE) = at_share().map(|bytes| bytes as u64) {
            (kernel.moved, kernel.dram_bytes) = (Moved::Total(bytes), Some(bytes));
        }
        if let (Moved::Split(traffic), Some(at_dram), Some(TimedWith::Ncu)) =
            (&mut kernel.moved, kernel.dram_bytes, kernel.timed_with)
        {
            let most = at_dram.saturating_sub(traffic.bytes_read).saturating_add(self.cache_bytes);
            traffic.bytes_written = traffic.bytes_written.min(most.max(1));
        }
        kernel
    }

    /// With no launch, and no help from the cache.
    pub fn all_from_dram(&self, traffic: Traffic) -> Option<MemoryLimit> {
        let rows = self.less_launch(Access::Contiguous, Protocol::Stream, traffic);
        let limit = rows.or_else(|| at_peak(self.dram_peak, Protocol::Stream, traffic))?;
        Some(limit.at_least(self.at_pin_rate(traffic.total() as f64)))
    }

    fn measured(
        &self,
        kernel: &UserKernel,
        access: Access,
        traffic: Traffic,
    ) -> Option<MemoryLimit> {
        Some(self.within_pins(kernel, traffic, self.as_timed(kernel, access, traffic)?))
    }

    /// With no launch. Unlike a loop, it need not wait for its last writes to reach DRAM.
    fn single_call(&self, kernel: &UserKernel, traffic: Traffic) -> Option<MemoryLimit> {
        let cold = self.less_launch(Access::Contiguous, Protocol::Cold, traffic)?;
        Some(self.within_pins(kernel, traffic, cold))
    }

    /// What stands in for rows is held between the rows on either side, so that a limit never falls.
    fn held(
        &self,
        kernel: &UserKernel,
        access: Access,
        traffic: Traffic,
        limit: MemoryLimit,
    ) -> MemoryLimit {
        let mut ends = self.curves.ends(access, timing_of(kernel.timed_with), traffic);
        // Work in place reaches each of them again with its footprint.
        let share = footprint(kernel, traffic) as f64 / traffic.total() as f64;
        ends.extend(ends.clone().into_iter().map(|end| end.divided_by(share)));
        ends.sort_by_key(|end| end.total());
        ends.dedup();
        let (below, above) =
            ends.split_at(ends.partition_point(|end| end.total() < traffic.total()));
        let at = |&end: &Traffic| Some(self.seconds(kernel, &self.measured(kernel, access, end)?));
        let least = below.iter().rev().find_map(at).unwrap_or(0.0);
        let most = above.iter().find_map(at).unwrap_or(f64::MAX);
        let own = self.seconds(kernel, &limit);
        MemoryLimit {
            seconds: Seconds(limit.seconds.0 + (own.max(least).min(most) - own)),
            ..limit
        }
    }

    /// From rows of this pattern that were timed as the kernel was.
    fn as_timed(
        &self,
        kernel: &UserKernel,
        access: Access,
        traffic: Traffic,
    ) -> Option<MemoryLimit> {
        if !kernel.timed_with.is_some_and(TimedWith::is_traced) {
            return self.curves.limit(access, timing_of(kernel.timed_with), traffic);
        }
        // The cache may hold what the kernel before it wrote, as it does between turns of a loop. Work
        // in place has the rate of its smaller footprint, which rows of its own pattern show already.
        let smaller = access.is_contiguous().then(|| footprint(kernel, traffic));
        let footprints = [traffic.total()].into_iter().chain(smaller).dedup();
        let hot = footprints.filter_map(|footprint| self.at_rate_of(access, footprint, traffic));
        hot.min_by(|a, b| a.seconds.0.total_cmp(&b.seconds.0))
    }

    /// With no launch: all bytes pass through the cache, and those that cannot stay there cross DRAM.
    fn loose(&self, kernel: &UserKernel, traffic: Traffic) -> Option<MemoryLimit> {
        let total = traffic.total();
        let in_cache = total.min(self.cache_bytes / 2);
        let cache = self.at_rate_of(Access::Contiguous, in_cache, traffic);
        let smaller = || {
            let ends =
                self.curves.ends(Access::Contiguous, (Protocol::Hot, Launch::Eager), traffic);
            let mut below = ends.into_iter().rev().filter(|end| end.total() < in_cache);
            let limit =
                below.find_map(|end| self.less_launch(Access::Contiguous, Protocol::Hot, end));
            Some(MemoryLimit { size: Footing::Extrapolated, ..limit? })
        };
        let peak = at_peak(self.cache_peak, Protocol::Hot, traffic);
        let dram = match self.must_cross(kernel, traffic) {
            0.0 => None,
            bytes => Some(self.all_from_dram(traffic.divided_by(total as f64 / bytes))?),
        };
        let limits = [cache.or_else(smaller), peak, dram].into_iter().flatten();
        limits.max_by(|a, b| a.seconds.0.total_cmp(&b.seconds.0))
    }

    /// The least of its traffic that crosses DRAM's pins, by what its way of timing leaves in the cache.
    fn must_cross(&self, kernel: &UserKernel, traffic: Traffic) -> f64 {
        let (total, footprint) = (traffic.total(), footprint(kernel, traffic));
        let kept = match timing_of(kernel.timed_with).0 {
            // The cache is full of other lines, which have to be written back.
            Protocol::Stream | Protocol::DoBench => 0,
            // It is empty: every read comes from DRAM, but writes can stay behind.
            Protocol::Cold => traffic.bytes_written.min(self.cache_bytes / 2),
            Protocol::Hot => footprint.min(self.cache_bytes),
        };
        // The cache's help fades from its own size to large traffic, so that a limit has no step.
        let large = Regime::large_traffic(self.cache_bytes);
        let span = large.saturating_sub(self.cache_bytes).max(1);
        let fading = (large.saturating_sub(footprint) as f64 / span as f64).min(1.0);
        total as f64 * (1.0 - fading * kept as f64 / footprint as f64).max(0.0)
    }

    fn within_pins(
        &self,
        kernel: &UserKernel,
        traffic: Traffic,
        limit: MemoryLimit,
    ) -> MemoryLimit {
        let least = self.at_pin_rate(self.must_cross(kernel, traffic));
        let unseen = self.unseen_launch(kernel, &limit);
        limit.at_least(least + unseen)
    }

    /// For the bytes that ncu counted at DRAM, or the inputs that a trace shows not to be in the cache:
    /// their time by the rows, and at the pin rate. It is writes that stay behind, so reads come first.
    fn known_to_cross(&self, kernel: &UserKernel, traffic: Traffic) -> [Option<MemoryLimit>; 2] {
        let bytes = kernel.dram_bytes.unwrap_or(0).min(traffic.total());
        if bytes == 0 {
            return [None, None];
        }
        let bytes_read = bytes.min(traffic.bytes_read);
        let part = Traffic { bytes_read, bytes_written: bytes - bytes_read };
        let by_pins = at_peak(self.pin_rate.zip(Some(RoofOrigin::PinRate)), Protocol::Stream, part);
        let dram_bytes = (part != traffic).then_some(bytes);
        [self.all_from_dram(part), by_pins].map(|limit| Some(MemoryLimit { dram_bytes, ..limit? }))
    }

    /// A contiguous limit, with the bytes that cross DRAM slowed as the pattern slows large traffic.
    fn modelled(
        &self,
        kernel: &UserKernel,
        traffic: Traffic,
        flat: &MemoryLimit,
    ) -> Option<MemoryLimit> {
        let access = kernel.access.named()?;
        let slower = slowdown(&self.curves, access, traffic).unwrap_or(1.0) - 1.0;
        let cold = kernel.dram_bytes.unwrap_or(0).min(traffic.total());
        let more = slower * self.at_pin_rate(self.must_cross(kernel, traffic).max(cold as f64));
        let limit = flat.clone().at_least(flat.seconds.0 + more);
        let limit = self.held(kernel, access, traffic, limit);
        let modelled = limit.seconds > flat.seconds;
        let size = if limit == *flat { limit.size } else { Footing::Extrapolated };
        Some(MemoryLimit { size, modelled, ..limit })
    }

    /// With no launch, at the rate of the `hot` rows of this mix that move only `footprint`.
    fn at_rate_of(&self, access: Access, footprint: u64, traffic: Traffic) -> Option<MemoryLimit> {
        let times = traffic.total() as f64 / footprint.max(1) as f64;
        let limit = self.less_launch(access, Protocol::Hot, traffic.divided_by(times))?;
        let size = if times == 1.0 { limit.size } else { Footing::Extrapolated };
        Some(MemoryLimit { seconds: Seconds(limit.seconds.0 * times), size, ..limit })
    }

    fn less_launch(&self, access: Access, rows: Protocol, traffic: Traffic) -> Option<MemoryLimit> {
        let timing = (rows, Launch::Eager);
        let limit = self.curves.limit(access, timing, traffic)?;
        let seconds = Seconds((limit.seconds.0 - self.launch(timing)).max(SHORTEST));
        Some(MemoryLimit { seconds, bare: true, ..limit })
    }

    /// 0 if that is not known.
    fn at_pin_rate(&self, bytes: f64) -> f64 {
        self.pin_rate.map_or(0.0, |rate| bytes / (1e9 * rate.0))
    }
}

/// With no word on how it was timed, a kernel is taken to run from DRAM, back to back.
pub fn timing_of(timed_with: Option<TimedWith>) -> (Protocol, Launch) {
    timed_with.map_or((Protocol::Stream, Launch::Eager), TimedWith::timing)
}

/// The memory that a call touches.
fn footprint(kernel: &UserKernel, traffic: Traffic) -> u64 {
    match kernel.access {
        Access::InPlace | Access::ScatterAdd { .. } => {
            traffic.bytes_read.max(traffic.bytes_written)
        }
        _ => traffic.total(),
    }
}

fn at_peak(peak: Peak, protocol: Protocol, traffic: Traffic) -> Option<MemoryLimit> {
    let (rate, origin) = peak?;
    Some(MemoryLimit {
        seconds: Seconds((traffic.total() as f64 / (1e9 * rate.0)).max(SHORTEST)),
        protocol,
        launch: Launch::Eager,
        size: Footing::Extrapolated,
        mix: Footing::Extrapolated,
        ops: Vec::new(),
        access: Access::Contiguous,
        bare: true,
        origin: Some(origin),
        modelled: false,
        dram_bytes: None,
    })
}
