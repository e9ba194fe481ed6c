//! What saved reports have measured to be fastest on one model of GPU.

use super::task::Strided;
use crate::device::staging::{CopyPlan, Rule};
use crate::kernel::Variant;
use crate::kernel::strided::{Axis, Planner};

/// The kernel that won for one layout.
#[derive(Clone)]
pub struct Winner {
    element: u32,
    axes: Vec<Axis>,
    kernel: Variant,
    threads: u32,
}

impl Winner {
    pub fn new(element: u32, axes: Vec<Axis>, kernel: Variant, threads: u32) -> Winner {
        let axes = Strided::new(element, axes.into_iter(), 0, 0).axes.into_vec();
        Winner { element, axes, kernel, threads }
    }

    /// The slowest axis is left out, so that a winner holds for any size of batch.
    fn suits(&self, element: u32, axes: &[Axis]) -> bool {
        let strides = |axes: &[Axis]| axes.first().map(|axis| (axis.dst, axis.src));
        (self.element, strides(&self.axes), self.axes.get(1..))
            == (element, strides(axes), axes.get(1..))
    }
}

#[derive(Default)]
pub struct Advice {
    /// As the driver names it.
    pub gpu: String,
    pub plan: CopyPlan,
    pub winners: Vec<Winner>,
}

impl Advice {
    /// Where both have measured a kind of copy, the newer holds.
    pub(super) fn and(&self, newer: &Advice) -> Advice {
        let kind = |rule: &Rule| (rule.direction, rule.memory, rule.from_count > 1);
        let stands = |old: &&Rule| newer.plan.rules.iter().all(|new| kind(new) != kind(old));
        let rules = self.plan.rules.iter().filter(stands).chain(&newer.plan.rules).copied();
        Advice {
            gpu: newer.gpu.clone(),
            plan: CopyPlan { rules: rules.collect(), ..CopyPlan::default() },
            winners: [&newer.winners[..], &self.winners].concat(),
        }
    }

    pub(super) fn planner_for(&self, planner: Planner, element: u32, axes: &[Axis]) -> Planner {
        let suited = self.winners.iter().filter(|winner| winner.suits(element, axes));
        let distance = |winner: &&Winner| {
            winner
                .axes
                .iter()
                .zip(axes)
                .map(|(own, asked)| own.extent.abs_diff(asked.extent))
                .next()
        };
        match suited.min_by_key(distance) {
            Some(same) if same.axes == axes => planner.insisting_on(same.kernel, same.threads),
            // Another size of batch may need another family.
            Some(near) => planner.preferring(near.kernel, near.threads),
            None => planner,
        }
    }
}
