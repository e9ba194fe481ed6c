//! What a sweep is asked to measure, and whether that makes sense on a device.

use std::time::Duration;

use itertools::Itertools;

use crate::base::units::{GIB, MIB, powers_of_two};
use crate::device::{Backend, Config, Device, Launch};
use crate::experiment::Unfit;
use crate::kernel::{Access, Family, FixedAxes, Kernel, Op, Workload, glob};
use crate::measure::Protocol;
use crate::measure::space;
use crate::measure::tune::{Effort, Goal};

#[derive(Clone, Debug)]
pub struct Plan {
    pub ops: Vec<Op>,
    pub accesses: Vec<Access>,
    /// In rising order.
    pub sizes: Vec<u64>,
    pub protocols: Vec<Protocol>,
    pub launches: Vec<Launch>,
    pub effort: Effort,
    pub fixed: Option<FixedAxes>,
    /// Each size is also measured on each of these numbers of multiprocessors, in rising order.
    pub multiprocessors: Vec<u32>,
    /// In place of ten times the cache.
    pub ring_bytes: Option<u64>,
    pub explain: bool,
    pub goal: Goal,
}

pub fn default_sizes(backend: Backend, effort: Effort) -> Vec<u64> {
    let largest = match (backend, effort) {
        (Backend::Host, Effort::Quick) => 256 * MIB,
        (Backend::Host, _) => GIB,
        (_, Effort::Quick) => 4 * GIB,
        _ => 16 * GIB,
    };
    let mut sizes = powers_of_two(8, largest);
    if effort == Effort::Quick {
        sizes.retain(|size| size.ilog2() % 2 == 0);
    }
    sizes
}

impl Plan {
    /// A free search on contiguous buffers, with launches back to back.
    pub fn of(ops: Vec<Op>, sizes: Vec<u64>, effort: Effort) -> Plan {
        Plan {
            ops,
            accesses: vec![Access::Contiguous],
            sizes,
            protocols: vec![Protocol::Stream],
            launches: vec![Launch::Eager],
            effort,
            fixed: None,
            multiprocessors: Vec::new(),
            ring_bytes: None,
            explain: false,
            goal: Goal::Peak,
        }
    }

    /// Each operation under each access pattern.
    pub(super) fn workloads(&self) -> impl Iterator<Item = Workload> {
        let pairs = self.ops.iter().cartesian_product(&self.accesses);
        pairs.map(|(&op, &access)| Workload::asked_as(op, access)).unique()
    }

    pub(super) fn sizes_of(&self, workload: Workload) -> Vec<u64> {
        self.sizes.iter().map(|&bytes| workload.size_for(bytes)).dedup().collect()
    }

    pub(super) fn confirm_budget(&self) -> Duration {
        self.effort.confirm_budget() / if self.goal == Goal::Curve { 5 } else { 1 }
    }

    /// An overlapped kernel sets no limit, and a paced one takes seconds to tune for a few percent.
    pub(super) fn worth_trying(&self, mut space: Vec<Config>) -> Vec<Config> {
        let can_overlap = |protocol| matches!(protocol, &Protocol::Stream | &Protocol::Hot);
        let most_overlapped = match self.goal {
            Goal::Peak => return space,
            // The likeliest few show whether overlap gains anything, which a limit's note says.
            Goal::Curve if self.protocols.iter().any(can_overlap) => 3,
            Goal::Curve | Goal::OneLimit => 0,
        };
        let mut overlapped = 0;
        space.retain(|config| {
            let v = config.kernel.variant;
            if v.family.takes_a_period() {
                return self.goal == Goal::Curve && !v.overlapped;
            }
            overlapped += usize::from(v.overlapped);
            !v.overlapped || overlapped <= most_overlapped
        });
        space
    }

    /// Finds what is the user's mistake, before anything is measured.
    pub fn check(&self, device: &mut dyn Device) -> Result<(), Unfit> {
        check_launches("--launch", &self.launches, device)?;
        check_multiprocessors(&self.multiprocessors, device)?;
        // The last has the most flags.
        let Some(Some(fixed)) = &self.fixed_per_row().pop() else { return Ok(()) };
        let flags: Vec<_> =
            fixed.flags().iter().map(|(flag, value)| format!("--{flag} {value}")).collect();
        for workload in self.workloads().filter(|&w| refusal(device, w).is_none()).collect_vec() {
            let configs = space_within(device, workload, Some(fixed))?;
            // A driver that fails here will fail again in the sweep, which reports it as such.
            let any_fits = |device: &mut dyn Device, configs: &[Config]| {
                configs.iter().any(|config| !matches!(device.prepare(config), Ok(None)))
            };
            if !any_fits(device, &configs) {
                let uncapped = FixedAxes { resident: None, ..fixed.clone() };
                let uncapped = space_within(device, workload, Some(&uncapped))?;
                let is_the_cap = !configs.is_empty() && any_fits(device, &uncapped);
                let kernels = device.abilities().kernels_for(workload);
                let is_planned = kernels.iter().any(|kernel| kernel.variant.family.is_planned());
                let (flags, info) = (flags.join(" "), device.info().clone());
                let why = match info.backend {
                    _ if is_the_cap => "this GPU's resident blocks cannot be capped".into(),
                    _ if configs.iter().any(|c| c.kernel.variant.family.keeps_to_a_side)
                        && matches!(device.sides(), Ok(None)) =>
                    {
                        NO_SIDES.into()
                    }
                    _ if !configs.is_empty() => "it needs more registers than a block has".into(),
                    _ if is_planned => "such a kernel takes the width that its layout allows, \
                        whole warps, and a block for each tile"
                        .into(),
                    Backend::Host => format!(
                        "on the host, --grid is 1 to {} threads, and there is no --block or \
                         --resident; see `bwpeak kernels --target {}`",
                        info.compute_units, info.target
                    ),
                    _ => format!("see `bwpeak kernels --target {}`", info.target),
                };
                return Err(Unfit::NoKernel { workload, device: info.selector(), flags, why });
            }
        }
        Ok(())
    }

    /// The fixed axes of each size's rows. A kernel "like mine" is set beside the free ceiling; one that
    /// is asked for by name is measured alone. Each number of multiprocessors follows.
    pub(super) fn fixed_per_row(&self) -> Vec<Option<FixedAxes>> {
        let free = self.fixed.as_ref().is_some_and(|fixed| fixed.kernel.is_none()).then_some(None);
        let on_so_many = self.multiprocessors.iter().map(|&count| {
            Some(FixedAxes {
                multiprocessors: Some(count),
                ..self.fixed.clone().unwrap_or_default()
            })
        });
        free.into_iter().chain([self.fixed.clone()]).chain(on_so_many).collect()
    }
}

pub(super) const NO_SIDES: &str = "it needs an NVIDIA GPU from sm_90 whose L2 shows two sides";

/// Why a device measures a workload at no size, if it does not.
pub(super) fn refusal(device: &dyn Device, workload: Workload) -> Option<&'static str> {
    let lacks_kernels =
        !workload.is_ordinary() && device.abilities().kernels_for(workload).is_empty();
    workload.refusal().or(lacks_kernels.then_some(match workload.access {
        Access::NearSide => NO_SIDES,
        Access::ScatterAdd { .. } => "it needs a GPU that can add floats atomically",
        _ => "access patterns and mixes need a GPU",
    }))
}

/// `flag` is the one by which the user chose the launches.
pub fn check_launches(
    flag: &'static str,
    launches: &[Launch],
    device: &dyn Device,
) -> Result<(), Unfit> {
    if launches.contains(&Launch::Graph) && !device.abilities().has_graphs {
        return Err(Unfit::NoGraphs { flag, device: device.info().selector() });
    }
    Ok(())
}

pub fn check_multiprocessors(counts: &[u32], device: &dyn Device) -> Result<(), Unfit> {
    let info = device.info();
    match counts.iter().max() {
        Some(_) if info.backend == Backend::Host => Err(Unfit::NoMultiprocessors),
        Some(&asked) if asked > info.compute_units => Err(Unfit::TooManyMultiprocessors {
            asked,
            device: info.selector(),
            has: info.compute_units,
        }),
        _ => Ok(()),
    }
}

/// The configurations that the fixed axes allow.
pub fn space_within(
    device: &dyn Device,
    workload: Workload,
    fixed: Option<&FixedAxes>,
) -> Result<Vec<Config>, Unfit> {
    let free = FixedAxes::default();
    let fixed @ FixedAxes { kernel, width, unroll, block, .. } = fixed.unwrap_or(&free);
    let glob =
        kernel.as_deref().map(glob).transpose().map_err(|e| Unfit::KernelPattern(e.to_string()))?;
    // These describe the user's own per-thread kernel, unless a name says otherwise.
    let per_thread = kernel.is_none() && (width.is_some() || unroll.is_some() || block.is_some());
    let is_like_users = |family: Family| {
        family.is_per_thread() && family.takes_a_period() == fixed.period.is_some()
    };
    let wanted = |kernel: &Kernel| {
        glob.as_ref().is_none_or(|glob| glob.is_match(kernel.name()))
            && (!per_thread || is_like_users(kernel.variant.family))
    };
    Ok(space::configs(device, workload, fixed, wanted))
}
