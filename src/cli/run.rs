//! `bwpeak run`: the sweep.

use itertools::Itertools;

use super::axes::AxisFlags;
use super::flags::{Counts, Measuring, one_or_all};
use super::output::Output;
use super::progress_bar::ProgressBar;
use super::{Exit, Failure, Outcome, select, workers};
use crate::analysis;
use crate::base::units::{Bandwidth, GIB, Size};
use crate::device::{Device, Launch};
use crate::experiment::sweep;
use crate::format::{Format, FormatError};
use crate::kernel::{Access, Op};
use crate::measure::Protocol;
use crate::measure::tune::Goal;
use crate::present::screen::Focus;
use crate::report::Report;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    measuring: Measuring,

    /// The operations, separated by commas: copy, read, write, scale, add, triad, a ratio of reads
    /// to writes such as 4:1, or all
    #[arg(long, default_value = "copy", value_delimiter = ',', value_parser = ops)]
    ops: Vec<Vec<Op>>,

    /// The access patterns, separated by commas: contiguous, gather:ROW, scatter:ROW,
    /// scatter-add:ROW, strided:ROW/PITCH, permute:SHAPE/ORDER/ELEMENT, in-place or near-side. ROW
    /// and PITCH are sizes such as 64B, and a permute reads like permute:64x192x75x75/0,2,3,1/2B
    #[arg(long, value_name = "PATTERN", default_value = "contiguous", value_parser = Access::list)]
    access: Vec<Vec<Access>>,

    /// How calls are timed, separated by commas
    #[arg(long, default_value = "stream", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = one_or_all::<Protocol>())]
    protocol: Vec<Vec<Protocol>>,

    /// How calls are launched, separated by commas
    #[arg(long, default_value = "eager", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = one_or_all::<Launch>())]
    launch: Vec<Vec<Launch>>,

    /// How much memory each buffer cycles through before an address is reused. If this is under ten
    /// times the last-level cache, smaller sizes give no DRAM bandwidth
    #[arg(long, value_name = "SIZE", value_parser = Size::parse, allow_negative_numbers = true)]
    ring: Option<Size>,

    /// Take percentages of this peak, such as 3350GB/s, instead of the device's own
    #[arg(long, value_name = "RATE", value_parser = Bandwidth::parse, allow_negative_numbers = true)]
    peak: Option<Bandwidth>,

    /// Also measure with only so many multiprocessors, and find the fewest that reach 95% of the
    /// rate of all: a list (8,16), every number in a range (1..132), or both. The default size is
    /// then 1GiB
    #[arg(long, value_name = "COUNTS", value_parser = Counts::parse, conflicts_with = "grid")]
    multiprocessors: Option<Counts>,

    /// Show how much each tuning parameter matters at each size, and how to rerun the best kernel
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    fixed: AxisFlags,
}

fn ops(text: &str) -> Outcome<Vec<Op>> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(Op::ALL.to_vec());
    }
    let others = if text.contains(':') { "" } else { " or all" };
    text.parse().map(|op| vec![op]).map_err(|cause| Failure::usage(format!("{cause}{others}")))
}

pub fn execute(args: Args) -> Outcome {
    let flags = &args.measuring;
    let output = Output::prepare(flags, Focus::Everything)?;
    let times_like_ubenchx = args.ops.concat().contains(&Op::Copy)
        && args.access.concat().contains(&Access::Contiguous)
        && args.protocol.concat().contains(&Protocol::DoBench)
        && args.launch.concat().contains(&Launch::Eager);
    if flags.format == Format::Ubenchx && !times_like_ubenchx {
        return Err(Failure::usage(FormatError::NotDoBench.to_string()));
    }
    let conclude = |report: &mut Report| {
        report.theoretical.stated_gb_per_s = args.peak;
        analysis::summarise(report);
        Exit::of(report)
    };
    if let Some(outcome) = workers::take_over(flags, &output, &conclude) {
        return outcome;
    }
    let (mut device, plan) = select::open(flags.device.as_ref(), |device: &mut dyn Device| {
        let effort = flags.effort();
        let default_sizes = || match args.multiprocessors {
            Some(_) => vec![GIB],
            None => sweep::default_sizes(device.info().backend, effort),
        };
        let plan = sweep::Plan {
            ops: args.ops.concat().into_iter().unique().collect(),
            accesses: args.access.concat().into_iter().unique().collect(),
            sizes: flags.sizes.clone().map_or_else(default_sizes, |sizes| sizes.0),
            protocols: args.protocol.concat().into_iter().unique().collect(),
            launches: args.launch.concat().into_iter().unique().collect(),
            effort,
            fixed: args.fixed.0,
            multiprocessors: args.multiprocessors.clone().map_or(Vec::new(), |counts| counts.0),
            ring_bytes: args.ring.map(|size| size.0),
            explain: args.explain,
            goal: Goal::Peak,
        };
        plan.check(device).map(|()| plan)
    })?;
    let mut report = sweep::run(device.as_mut(), &plan, flags.begin(), &ProgressBar::start());
    let exit = conclude(&mut report);
    Ok(output.deliver(&report, exit))
}
