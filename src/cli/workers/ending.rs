//! What a worker left, made into a report and an exit code even if it left nothing.

use std::fs;
use std::path::PathBuf;

use super::supervisor::Account;
use crate::analysis::early_stop;
use crate::base::warning::Warning;
use crate::cli::channel::{Level, Remark};
use crate::cli::flags::Measuring;
use crate::cli::output::Output;
use crate::cli::{Exit, Outcome};
use crate::device::{Backend, DeviceInfo, Found, Selector};
use crate::format::{self, Format};
use crate::measure::CACHES_IN_RING;
use crate::present::roll_call::Attendance;
use crate::present::screen::Focus;
use crate::report::{Method, Report};
use crate::spec::Theoretical;

pub fn first_error(remarks: &[Remark]) -> &str {
    remarks.iter().find(|remark| remark.level == Level::Error).map_or("", |error| &error.message)
}

/// What a command does with its measurements before it shows them, and the exit that follows. The
/// supervisor does it for a worker that could not.
pub type Conclude<'a> = &'a dyn Fn(&mut Report) -> Exit;

/// How it went with one device.
pub struct Ending {
    pub device: String,
    pub exit: Exit,
    /// `None` for bad usage, or if no device was even listed.
    pub report: Option<Report>,
    /// Empty if the report only stands in for one.
    pub table: String,
    pub remarks: Vec<Remark>,
    /// Its file in the folder of reports.
    saved: Option<PathBuf>,
}

impl Ending {
    /// Saves into a folder at once, since a scheduler may kill the command before the last ends.
    pub fn of(account: Account, flags: &Measuring, output: &Output, conclude: Conclude) -> Ending {
        let Account { job, found, measured, draft, mut remarks, trouble, exit, .. } = account;
        let error = |message| Remark { level: Level::Error, message };
        let mut exit = exit.unwrap_or(Exit::NotMeasured);
        let mut cause = trouble.clone();
        let mut report = match measured {
            Some((report, its_own)) => {
                exit = exit.graver(its_own);
                Some(report)
            }
            None => {
                cause = cause.or_else(|| Some(first_error(&remarks).into()));
                let report = draft.report();
                let untold = report.iter().flat_map(|report| &report.warnings);
                remarks.extend(
                    untold.map(|w| Remark { level: Level::Warning, message: w.message.clone() }),
                );
                report
            }
        };
        remarks.extend(trouble.map(error));
        let has_table = report.is_some() || output.focus == Focus::Verdicts;
        // An empty report keeps the device from going unnoticed among its siblings.
        if report.is_none() && exit != Exit::Usage {
            report = found.or_else(|| nameless(&job)).map(|found| {
                let ring_bytes = CACHES_IN_RING * found.info.cache_bytes;
                let method = Method { search: flags.effort(), ring_bytes };
                Report::new(flags.begin(), found.info, found.theoretical, method)
            });
        }
        // A device that hangs after its last measurement has not passed either.
        if let Some((report, cause)) = report.as_mut().zip(cause) {
            report.warn(Warning::Abandoned { cause });
            if has_table {
                exit = exit.graver(conclude(report));
            }
        }
        let shown = report.as_ref().filter(|_| has_table);
        let table =
            shown.and_then(|report| format::focused(report, output.focus, Format::Table).ok());
        let table = table.unwrap_or_default();
        let mut ending = Ending { device: job, exit, report, table, remarks, saved: None };
        ending.save(output);
        ending
    }

    /// Marks the report, so that it cannot pass for the whole host's.
    pub fn mark_unfinished(&mut self, cause: String) {
        self.report = self.report.take().map(|report| unfinished(report, cause));
    }

    /// Saves the report in place of this device's earlier one.
    pub fn save(&mut self, output: &Output) {
        if let Some(report) = &self.report {
            self.note_saving(output.save_in_folder(report));
        }
    }

    /// The same, with the mark in the file alone.
    pub fn save_unfinished(&mut self, cause: String, output: &Output) {
        if let Some(report) = self.report.clone() {
            self.note_saving(output.save_in_folder(&unfinished(report, cause)));
        }
    }

    fn note_saving(&mut self, saving: Outcome<Option<PathBuf>>) {
        match saving {
            Ok(file) => {
                // Wrong data changes the name. If the earlier file stays, it gives way to this one.
                let earlier = self.saved.take().filter(|earlier| file.as_ref() != Some(earlier));
                let _ = earlier.map(fs::remove_file);
                self.saved = file;
            }
            Err(failure) => {
                let remark = Remark { level: Level::Error, message: failure.message };
                self.remarks.extend((!self.remarks.contains(&remark)).then_some(remark));
                self.exit = self.exit.graver(failure.exit);
            }
        }
    }

    pub fn attendance(&self) -> Attendance<'_> {
        let outcome = match self.exit {
            Exit::Done => "ok",
            Exit::Failed => "FAILED",
            Exit::Usage => "ERROR",
            Exit::NotMeasured => "INCOMPLETE",
        };
        let cause = if self.exit == Exit::Done { "" } else { first_error(&self.remarks) };
        Attendance { device: &self.device, report: self.report.as_ref(), outcome, cause }
    }
}

fn unfinished(mut report: Report, cause: String) -> Report {
    report.warn(Warning::Abandoned { cause });
    report.verdicts.extend(early_stop(&report).filter(|_| !report.verdicts.is_empty()));
    report
}

/// A GPU that the driver counted, and would not describe.
fn nameless(selector: &str) -> Option<Found> {
    let (backend, index, uuid) = match selector.parse().ok()? {
        Selector::Of(backend, index) => (backend, index, None),
        Selector::Uuid(uuid) => (Backend::Cuda, 0, Some(uuid)),
        _ => return None,
    };
    let unknown = || "unknown".to_owned();
    let info = DeviceInfo {
        backend,
        index: index.try_into().ok()?,
        name: unknown(),
        uuid,
        driver: unknown(),
        target: unknown(),
        pci_address: None,
        memory_bytes: 0,
        cache_bytes: 0,
        compute_units: 0,
        ecc: None,
    };
    Some(Found { info, theoretical: Theoretical::default() })
}
