//! `--gpu`: the limits of a part that is not at hand.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use super::saved::{MIB, Saved, assert_near};
use super::trace::{H100, Trace};
use crate::{assert_matches_schema, each, exits, refuses};

const COPY: &str = "--bytes-read 1GiB --bytes-written 1GiB";
const H100_REPORT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/specs/reports/h100.json");

fn roofline(flags: &str) -> Value {
    let report = exits(0, &format!("roofline {flags} --format json")).json();
    assert_matches_schema(&report);
    report["roofline"].clone()
}

#[test]
fn a_shipped_report_is_the_saved_one_and_says_whose_it_is() {
    for name in ["H100", "h100-sxm", "'NVIDIA H100 80GB HBM3'"] {
        let [shipped, own] = [format!("--gpu {name}"), format!("'{H100_REPORT}'")]
            .map(|report| roofline(&format!("{report} {COPY}")));
        for list in ["kernels", "compute_roofs"] {
            assert_eq!(shipped[list], own[list], "{name}");
        }
    }
    for format in ["table", "csv", "html", "limits", "ert", "nersc"] {
        let ended = exits(0, &format!("roofline --gpu H100 --format {format}"));
        assert!(
            ended.stdout.contains("another H100 SXM") && ended.stderr.contains("It does not cover"),
            "{format}"
        );
    }
}

#[test]
fn a_shipped_report_has_every_roof_measured_and_rows_for_every_way_of_timing() {
    for (gpu, reads_at) in [("H100", 3230.0..3250.0), ("H200", 4700.0..4720.0)] {
        let roofs = roofline(&format!("--gpu {gpu} --bytes-read 4GiB"));
        assert_eq!(each(&roofs["memory_roofs"], "origin"), ["measured"; 12]);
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

/// The judgements of these kernels: the bytes of each, the share written, and its other cells.
fn judged(report: &str, kernels: impl Iterator<Item = (f64, f64, &'static str)>) -> Vec<Value> {
    let lines = kernels.map(|(bytes, written, cells)| {
        format!("{:.0},{:.0},{cells}", bytes * (1.0 - written), bytes * written)
    });
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernels.csv");
    let heading = "bytes_read,bytes_written,timed_with,access".to_string();
    fs::write(&path, [heading].into_iter().chain(lines).join("\n")).unwrap();
    let ended = exits(0, &format!("roofline {report} --points {} --format json", path.display()));
    serde_json::from_value(ended.json()["roofline"]["kernels"].take()).unwrap()
}

#[test]
fn a_limit_does_not_step_up_where_stream_rows_take_over_from_hot_ones() {
    let ways = [0.0, 0.2, 0.5, 1.0].into_iter().cartesian_product(["loop,", "graph,", "torch,"]);
    // By 8 caches, work in place has reached the last hot row, under which its bound is looser.
    let ways = ways.map(|way| (way, 80)).chain([((0.5, "torch,in-place"), 60)]);
    let parts = [("--gpu H100", 50 * MIB), ("--gpu H200", 60 * MIB)];
    for (((written, cells), steps), (gpu, cache)) in ways.cartesian_product(parts) {
        let sizes = (0..steps).map(|step| 3.998 * cache as f64 * 1.01f64.powi(step));
        let curve = judged(gpu, sizes.map(|bytes| (bytes, written, cells)));
        assert_eq!(curve.len(), steps as usize);
        for (smaller, larger) in curve.iter().tuple_windows() {
            let [from, to] = [smaller, larger].map(|k| k["limit_seconds"].as_f64().unwrap());
            // A step in size is 1%, and the rows on either side may be of different cards.
            assert!((0.98..1.015).contains(&(to / from)), "{smaller}\n{larger}");
        }
    }
}

#[test]
fn with_no_pin_rate_a_loop_keeps_the_rate_of_the_largest_stream_row() {
    let saved = Saved::whole().edited(|report| {
        *report = serde_json::from_slice(&fs::read(H100_REPORT).unwrap()).unwrap();
        report["theoretical"] = json!({});
        report["rows"].as_array_mut().unwrap().retain(|row| row["bytes"] != 4096 * MIB);
    });
    let seconds = |flags| saved.judged(flags)["limit_seconds"].as_f64().unwrap();
    let looped = seconds("--bytes-read 400MiB --timed-with loop");
    assert_near(&looped.into(), 400.0 / 256.0 * seconds("--bytes-read 256MiB"));
}

#[test]
fn no_bound_from_dram_is_faster_than_the_one_from_the_cache() {
    let sizes = (12..28).map(|bits| f64::from(1 << bits));
    let kernels = sizes.cartesian_product([0.0, 0.5, 1.0]).map(|(n, share)| (n, share, "graph,"));
    for kernel in judged("--gpu H100", kernels) {
        let [cache, dram] =
            ["cache_bound", "dram_bound"].map(|bound| kernel[bound]["seconds"].as_f64().unwrap());
        assert!(dram >= cache, "{kernel}");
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
    assert!(ended.stdout.contains("bound by DRAM (data sheet)"), "{}", ended.stdout);
    assert!(
        ended.stderr.starts_with("warning: nothing was measured")
            && ended.stderr.lines().count() == 1
    );

    let saved = Saved::whole();
    let again = saved.beside("again.json", exits(0, "roofline --gpu MI300X --format json").stdout);
    assert_eq!(roofline(&format!("{again} {COPY}")), roofs);
}

#[test]
fn in_the_cache_a_data_sheet_allows_what_the_multiprocessors_can_take_in() {
    let small = "--gpu MI300X --bytes-read 8MiB --timed-with loop";
    let read = &roofline(small)["kernels"][0];
    let rate = (8 * MIB) as f64 / read["limit_seconds"].as_f64().unwrap();
    assert!((rate / (304.0 * 2.1e9 * 64.0) - 1.0).abs() < 0.001, "{read}");
    assert_eq!([&read["bound_by"], &read["memory"]["origin"]], ["cache", "datasheet"]);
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
    refuses(3, &format!("roofline --points {unlisted}"), "GPU, \"Voodoo\", is not one listed part");
}

#[test]
fn a_name_must_be_one_parts() {
    refuses(2, "roofline --gpu Voodoo", "no listed part");
    refuses(2, "roofline --gpu A100", " or ");
    refuses(2, "roofline --gpu 'H100 96GB PCIe'", "--gpu");
    refuses(2, "roofline --gpu H100 --quick", "cannot be used with");
    refuses(2, "roofline --gpu H100 tests/data/h100-a.json", "cannot be used with");
}
