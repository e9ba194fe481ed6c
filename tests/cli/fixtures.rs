//! Reports saved in format 1. Every later version must open them, whole.

use std::fs;

use serde_json::{Deserializer, Value};

use crate::exits;

const SIMULATED: &str = "tests/data/format-1/simulated.jsonl";

fn real() -> [String; 6] {
    ["h100-check", "h100-link", "h100-roofline", "h100-run", "h200-memcpy", "h200-run"]
        .map(|name| format!("tests/data/format-1/{name}.json"))
}

fn values(text: &str) -> Value {
    Deserializer::from_str(text).into_iter::<Value>().map(Result::unwrap).collect()
}

/// A later version may add fields, but may not lose or change one.
fn assert_keeps(opened: &Value, saved: &Value, path: &str) {
    match (opened, saved) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, value) in fields {
                let path = format!("{path}.{name}");
                assert_keeps(opened.get(name).expect(&path), value, &path);
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_keeps(now, then, path));
        }
        _ => assert_eq!(opened, saved, "{path}"),
    }
}

#[test]
fn every_saved_value_survives_being_opened() {
    for path in real().into_iter().chain([SIMULATED.into()]) {
        let opened = exits(0, &format!("report '{path}' --format json")).stdout;
        assert_keeps(&values(&opened), &values(&fs::read_to_string(&path).unwrap()), &path);
    }
}

#[test]
fn each_report_of_a_troubled_run_can_be_shown() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.json");
    for line in fs::read_to_string(SIMULATED).unwrap().lines() {
        fs::write(&path, line).unwrap();
        let report = &values(line)[0];
        for format in ["table", "csv", "markdown", "html", "prometheus"] {
            let shown = exits(0, &format!("report {path:?} --format {format}")).stdout;
            assert!(shown.contains(report["device"]["name"].as_str().unwrap()), "{format}: {line}");
        }
    }
}

#[test]
fn each_can_be_drawn_and_is_judged_normal() {
    for path in real() {
        assert!(exits(0, &format!("report '{path}' --format html")).stdout.contains("NVIDIA H"));
        assert!(exits(0, &format!("check '{path}'")).stdout.contains("Verdict: normal"));
    }
}

#[test]
fn a_run_is_judged_against_our_own_curve_for_that_part() {
    for path in real().iter().filter(|path| path.ends_with("-run.json")) {
        let report = exits(0, &format!("check '{path}' --format json")).json();
        let source = report["verdicts"][0]["expected"]["source"].as_str().unwrap();
        assert!(source.contains("the tuned copy") && source.contains("stream; bwpeak"), "{source}");
    }
}
