//! The search for a staged copy's recipe.

use std::time::{Duration, Instant};

use super::Tuner;
use super::effort::Start;
use super::search::{self, Point, Trials};
use crate::base::units::MIB;
use crate::device::staging::Staging;
use crate::device::{Result, Work};
use crate::measure::space::staging::differences;
use crate::measure::{Bench, Length, Scenario, Timer};

/// A thread has to gain this share of the time, so that of two recipes that tie the cheaper wins.
const COST_OF_A_THREAD: f64 = 0.003;

/// From here on a copy has work for several threads, and so there is much to choose from.
const LARGE_FROM: u64 = 4 * MIB;

impl Point for Staging {
    /// Single steps lead from any recipe to any other, so all are of one group.
    type Group = ();

    fn is_overlapped(&self) -> bool {
        false
    }

    fn group(&self) {}

    fn steps_to(&self, other: &Staging) -> Option<u8> {
        let differing = differences(self, other);
        match differing.into_iter().filter(|&differs| differs).count() {
            1 => Some(1),
            2 if differing[0] && differing[1] => Some(2),
            _ => None,
        }
    }
}

impl Tuner {
    /// `None` if there is no recipe to choose from.
    pub fn tune_staging(
        &self,
        bench: &mut Bench,
        scenario: Scenario,
        recipes: &[Staging],
    ) -> Result<Option<Staging>> {
        let Some(&likeliest) = recipes.first() else { return Ok(None) };
        let timer = bench.timer(scenario, Work::Staged(likeliest))?;
        let budget =
            self.effort.search_budget(self.goal, scenario.bytes >= LARGE_FROM, Start::Seeded);
        let mut trials = OnHost { bench, timer, started: Instant::now() };
        Ok(search::search(recipes, &[], budget, &mut trials)?.plain)
    }
}

struct OnHost<'a, 'b> {
    bench: &'a mut Bench<'b>,
    timer: Timer,
    started: Instant,
}

impl Trials<Staging> for OnHost<'_, '_> {
    fn sample(&mut self, recipe: &Staging, length: Length) -> Result<Option<f64>> {
        let seconds = self.bench.sample(self.timer, Work::Staged(*recipe), length)?.seconds;
        Ok(Some(seconds * (1.0 + COST_OF_A_THREAD * f64::from(recipe.threads))))
    }

    fn spent(&self) -> Duration {
        self.started.elapsed()
    }
}
