//! `--gpu`: the limits of a part that is not at hand.

use itertools::Itertools;
use serde_json::Value;

use super::saved::{Saved, assert_near};
use super::trace::{H100, Trace};
use crate::{assert_matches_schema, each, exits, refuses};

const COPY: &str = "--bytes-read 1GiB --bytes-written 1GiB";

fn roofline(flags: &str) -> Value {
    let report = exits(0, &format!("roofline {flags} --format json")).json();
    assert_matches_schema(&report);
    report["roofline"].clone()
}

#[test]
fn a_shipped_report_is_the_saved_one_and_says_whose_it_is() {
    let saved = concat!(env!("CARGO_MANIFEST_DIR"), "/specs/reports/h100.json");
    for name in ["H100", "h100-sxm", "'NVIDIA H100 80GB HBM3'"] {
        let [shipped, own] = [format!("--gpu {name}"), format!("'{saved}'")]
            .map(|report| roofline(&format!("{report} {COPY}")));
        for list in ["kernels", "compute_roofs"] {
            assert_eq!(shipped[list], own[list], "{name}");
        }
    }
    for format in ["table", "csv", "html", "limits", "ert", "nersc"] {
        let ended = exits(0, &format!("roofline --gpu H100 --format {format}"));
        assert!(
            ended.stdout.contains("another H100 SXM") && ended.stderr.contains("It lacks"),
            "{format}"
        );
    }
}

#[test]
fn a_shipped_report_has_every_roof_measured_and_rows_for_every_way_of_timing() {
    for (gpu, reads_at) in [("H100", 3230.0..3250.0), ("H200", 4700.0..4720.0)] {
        let roofs = roofline(&format!("--gpu {gpu} --bytes-read 4GiB"));
        assert_eq!(each(&roofs["memory_roofs"], "origin"), ["measured"; 9]);
        assert_eq!(each(&roofs["compute_roofs"], "origin"), ["measured"; 8]);
        for (way, protocol) in [("do-bench", "do-bench"), ("graph", "hot"), ("ncu", "cold")] {
            let small = roofline(&format!("--gpu {gpu} --bytes-read 8MiB --timed-with {way}"));
            assert_eq!(small["kernels"][0]["memory"]["protocol"], protocol);
        }
        let rate =
            4.0 * 1024f64.powi(3) / roofs["kernels"][0]["limit_seconds"].as_f64().unwrap() / 1e9;
        assert!(reads_at.contains(&rate), "{rate}");
    }
}

#[test]
fn far_past_the_cache_a_loop_and_a_graph_have_the_limit_of_a_stream() {
    for (gpu, size) in ["H100", "H200"].into_iter().cartesian_product(["300MiB", "1GiB", "8GiB"]) {
        let seconds = |timing: &str| {
            let copy = format!("--gpu {gpu} --bytes-read {size} --bytes-written {size} {timing}");
            roofline(&copy)["kernels"][0]["limit_seconds"].as_f64().unwrap()
        };
        let stream = seconds("");
        assert_eq!(seconds("--timed-with loop"), stream, "{gpu}, {size}");
        let launch = stream - seconds("--timed-with graph");
        assert!((1e-6..2e-6).contains(&launch), "{gpu}, {size}: {launch}");
    }
}

#[test]
fn a_graph_near_the_cache_is_shown_the_bound_from_dram_too() {
    let roofs = roofline("--gpu H100 --bytes-read 8MiB --bytes-written 8MiB --timed-with graph");
    let [own, dram] = ["memory", "dram_bound"].map(|limit| &roofs["kernels"][0][limit]);
    assert_eq!((&own["launch"], &dram["bare"]), (&"graph".into(), &true.into()));
    assert!(dram["seconds"].as_f64() > own["seconds"].as_f64(), "{roofs}");
}

#[test]
fn any_other_part_has_its_data_sheet_and_is_labelled_so() {
    let roofs = roofline(&format!("--gpu MI300X {COPY}"));
    assert_eq!(each(&roofs["memory_roofs"], "origin"), ["datasheet"]);
    assert_near(&roofs["kernels"][0]["limit_seconds"], 2.0 * 1024f64.powi(3) / 5300e9);
    let ended = exits(0, &format!("roofline --gpu MI300X {COPY} --time 1ms --timed-with do-bench"));
    assert!(ended.stdout.contains("Bound by DRAM (data sheet)"), "{}", ended.stdout);
    assert!(
        ended.stderr.starts_with("warning: nothing was measured")
            && ended.stderr.lines().count() == 1
    );

    let saved = Saved::whole();
    let again = saved.beside("again.json", exits(0, "roofline --gpu MI300X --format json").stdout);
    assert_eq!(roofline(&format!("{again} {COPY}")), roofs);
}

#[test]
fn a_data_sheet_sets_no_limit_in_the_cache_unless_arithmetic_does() {
    let small = "--gpu MI300X --bytes-read 8MiB --timed-with loop";
    assert!(exits(3, &format!("roofline {small}")).stderr.contains("fits in the cache"));
    let product = roofline(&format!("{small} --flops 1e12 --unit bf16-tensor"));
    assert_eq!(product["kernels"][0]["bound_by"], "compute");
}

#[test]
fn with_no_gpu_a_profile_is_judged_on_its_own_part_and_never_on_the_host() {
    let (saved, trace) =
        (Saved::whole(), Trace::default().op("aten::neg float:1048576", 9.0).json());
    let points = format!("--points {}", saved.beside("trace.json", &trace));
    assert_eq!(roofline(&points), roofline(&format!("--gpu H100 {points}")));
    for flags in ["", "--timeout 1h"] {
        let said = exits(0, &format!("roofline {points} {flags}")).stderr;
        assert_eq!(said.matches("of another H100").count(), 1, "{said}");
    }
    let unlisted = saved.beside("unlisted.json", trace.replace(H100, "Voodoo"));
    refuses(3, &format!("roofline --points {unlisted}"), "a part with --gpu");
}

#[test]
fn a_name_must_be_one_parts() {
    refuses(2, "roofline --gpu Voodoo", "no listed part");
    refuses(2, "roofline --gpu A100", " or ");
    refuses(2, "roofline --gpu 'H100 96GB PCIe'", "--gpu");
    refuses(2, "roofline --gpu H100 --quick", "cannot be used with");
    refuses(2, "roofline --gpu H100 roofs.json", "cannot be used with");
}
