//! `--gpu`: a report of a part that is not at hand, from another card of it or from its data sheet.

use itertools::Itertools;

use crate::base::units::MIB;
use crate::base::warning::Warning;
use crate::device::{Backend, DeviceInfo};
use crate::measure::CACHES_IN_RING;
use crate::measure::tune::Effort;
use crate::report::{Method, Report, Run};
use crate::spec::{self, Part, Theoretical, UnknownPart, Vendor};

/// They have gathers, scatters and scattered additions, at 1 GiB.
const LACKS: &str = "strides, permutes or work in place";

/// Each part's name, and its report from `benches/shipped.py`.
const REPORTS: [(&str, &str); 2] = [
    ("H100 SXM", include_str!("../../specs/reports/h100.json")),
    ("H200 SXM", include_str!("../../specs/reports/h200.json")),
];

/// `run` is the record of a report that has no measuring of its own.
pub fn report(name: &str, run: Run) -> Result<Report, UnknownPart> {
    let part = part(name)?;
    let Some((_, json)) = REPORTS.iter().find(|(measured, _)| *measured == part.name) else {
        return of_data_sheet(part, run);
    };
    let mut report = serde_json::from_str::<Report>(json).expect("the tests open each report");
    report.warn(Warning::Shipped { part: part.name.clone(), lacks: LACKS.into() });
    Ok(report)
}

/// A family's name stands for the member that was measured. A model that is sold with several
/// memories stands for the fastest, whose limits hold for the others too.
fn part(name: &str) -> Result<&'static Part, UnknownPart> {
    let family = spec::search(name);
    let is_measured = |part: &&&Part| {
        REPORTS.iter().any(|(measured, _)| *measured == part.name)
            && part.name.split(' ').next().is_some_and(|family| {
                name.split_whitespace().any(|word| word.eq_ignore_ascii_case(family))
            })
    };
    let is_one_model = family.iter().map(|part| &part.driver_name).all_equal();
    spec::identify(name).or_else(|unknown| {
        let is_listed = matches!(unknown, UnknownPart::Ambiguous(..));
        let fastest = family.last().filter(|_| is_listed && is_one_model);
        family.iter().find(is_measured).or(fastest).copied().ok_or(unknown)
    })
}

fn of_data_sheet(part: &'static Part, run: Run) -> Result<Report, UnknownPart> {
    let theoretical = Theoretical::of_part(part);
    theoretical.peak().ok_or(UnknownPart::NoPeak(&part.name))?;
    let device = DeviceInfo {
        backend: if part.vendor == Vendor::Nvidia { Backend::Cuda } else { Backend::Hip },
        index: 0,
        name: part.name.clone(),
        uuid: None,
        driver: "none".into(),
        target: part.arch.clone(),
        pci_address: None,
        memory_bytes: (part.memory_gb.unwrap_or(0.0) * (1024 * MIB) as f64) as u64,
        cache_bytes: spec::cache_bytes_to_assume(&part.name),
        compute_units: 0,
        ecc: None,
    };
    let method =
        Method { search: Effort::Default, ring_bytes: CACHES_IN_RING * device.cache_bytes };
    let mut report = Report::new(run, device, theoretical, method);
    report.warn(Warning::DataSheet);
    Ok(report)
}
