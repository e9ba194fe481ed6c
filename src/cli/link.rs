//! `bwpeak link`: transfers between the host and the device.

use super::flags::{Measuring, distinct, needing_a_gpu};
use super::output::Output;
use super::watch::Watch;
use super::{Exit, Outcome, crew, select};
use crate::device::HostMemory;
use crate::link;
use crate::report::Direction;
use crate::units::Size;

#[derive(clap::Args)]
#[command(mut_arg("device", needing_a_gpu))]
pub struct Args {
    #[command(flatten)]
    measuring: Measuring,

    /// Which way the data goes; a list [default: all three]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    direction: Vec<Direction>,

    /// The kind of host memory; a list [default: every kind that the driver has]
    #[arg(long, value_delimiter = ',', ignore_case = true)]
    memory: Vec<HostMemory>,

    /// How much of each buffer is walked before an address is used again [default: ten times the
    /// GPU's cache, and at least 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = Size::parse, allow_negative_numbers = true)]
    ring: Option<Size>,
}

pub fn execute(args: Args) -> Outcome {
    let flags = &args.measuring;
    let output = Output::prepare(flags)?;
    if let Some(outcome) = crew::take_over(flags, &output) {
        return outcome;
    }
    let effort = flags.effort();
    let plan = link::Plan {
        directions: match distinct(args.direction) {
            none if none.is_empty() => Direction::ALL.to_vec(),
            some => some,
        },
        memories: distinct(args.memory),
        sizes: flags.sizes.clone().map_or_else(|| link::default_sizes(effort), |sizes| sizes.0),
        effort,
        with_kernels: true,
        ring_bytes: args.ring.map(|size| size.0),
    };
    let selector = select::or_first_gpu(flags.device.as_ref());
    let (mut device, ()) = select::open(Some(&selector?), |device| plan.check(device))?;
    let report = link::run(device.as_mut(), &plan, flags.begin(), &Watch::start());
    Ok(output.deliver(&report, Exit::of(&report)))
}
