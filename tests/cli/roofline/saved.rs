//! A saved report of a made-up H100, whose every time follows from a formula.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Ended, SMALL, exits};

pub const MIB: u64 = 1 << 20;
pub const CACHE: u64 = 50 * MIB;

/// With its buffers, and its GB/s from DRAM.
const OPS: [(&str, u64, f64); 4] =
    [("read", 1, 3200.0), ("triad", 3, 3100.0), ("copy", 2, 3000.0), ("write", 1, 3300.0)];

/// A launch, then the traffic at the DRAM's rate, or twice that from the cache.
pub fn seconds(op: &str, protocol: &str, traffic: u64) -> f64 {
    let (.., gb_per_s) = OPS.into_iter().find(|(name, ..)| *name == op).unwrap();
    let launch = if protocol == "do-bench" { 5e-6 } else { 2e-6 };
    let speed = if protocol == "hot" && traffic <= CACHE { 2.0 } else { 1.0 };
    launch + traffic as f64 / (speed * gb_per_s * 1e9)
}

fn row(op: &str, streams: u64, protocol: &str, bytes: u64) -> Value {
    let traffic = streams * bytes;
    let measured = |seconds: f64| {
        let rate = traffic as f64 / seconds / 1e9;
        json!({
            "seconds": seconds, "gb_per_s": rate, "interval": { "low": rate, "high": rate },
            "samples": 9, "flagged": 0, "verified": true, "overlapped": false,
        })
    };
    let regime = match protocol {
        _ if traffic < MIB => "launch",
        "hot" => "cache",
        "stream" if traffic >= 4 * CACHE => "dram",
        _ => "ramp",
    };
    let plain = seconds(op, protocol, traffic);
    json!({
        "key": format!("{op}/{protocol}/eager/{bytes}"), "status": "ok", "op": op, "bytes": bytes,
        "protocol": protocol, "launch": "eager", "regime": regime, "plain": measured(plain),
        // Neither an overlapped kernel nor memset may set a limit.
        "tuned": measured(plain - 1e-6), "vendor": (op == "write").then(|| measured(plain / 2.0)),
    })
}

pub struct Saved {
    pub folder: TempDir,
    pub path: PathBuf,
}

impl Saved {
    /// With the rows of these operations under these protocols.
    pub fn with(ops: &[&str], protocols: &[&str]) -> Saved {
        let mut report = exits(0, &format!("run {SMALL} --format json")).json();
        let mut rows = Vec::new();
        for (op, streams, _) in OPS.into_iter().filter(|(op, ..)| ops.contains(op)) {
            for protocol in protocols {
                let sizes: &[u64] = match *protocol {
                    "hot" => &[4096, MIB, 4 * MIB, 8 * MIB, 16 * MIB, 32 * MIB, 64 * MIB],
                    _ => &[4096, MIB, 4 * MIB, 16 * MIB, 64 * MIB, 1024 * MIB],
                };
                rows.extend(sizes.iter().map(|&bytes| row(op, streams, protocol, bytes)));
            }
        }
        report["rows"] = rows.into();
        report["method"]["search"] = "default".into();
        report["floors"] = (protocols.iter())
            .map(|p| json!({ "key": p, "protocol": p, "launch": "eager", "seconds": seconds("copy", p, 0) }))
            .collect();
        (report["curves"], report["warnings"]) = (json!([]), json!([]));
        report["theoretical"] =
            json!({ "datasheet_gb_per_s": 3350.0, "pin_rate_gb_per_s": 3352.0 });
        let device = &mut report["device"];
        (device["backend"], device["name"]) = ("cuda".into(), "NVIDIA H100 80GB HBM3".into());
        (device["target"], device["driver"]) = ("sm_90".into(), "580".into());
        device["cache_bytes"] = CACHE.into();
        report["compute"] = json!([{
            "key": "bf16-tensor/burst/8192", "status": "ok", "unit": "bf16-tensor", "load": "burst",
            "matrix_size": 8192, "datasheet_tflop_per_s": 989.0,
            "measured": {
                "seconds": 1.374e-3, "tflop_per_s": 800.0, "interval": { "low": 799.0, "high": 801.0 },
                "samples": 9, "flagged": 0, "verified": true, "by": "cuBLASLt 13.1.2",
            },
        }]);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("saved.json");
        fs::write(&path, report.to_string()).unwrap();
        Saved { folder, path }
    }

    pub fn whole() -> Saved {
        Saved::with(&OPS.map(|(op, ..)| op), &["stream", "hot", "do-bench"])
    }

    pub fn edited(self, edit: impl FnOnce(&mut Value)) -> Saved {
        let mut report = serde_json::from_slice(&fs::read(&self.path).unwrap()).unwrap();
        edit(&mut report);
        fs::write(&self.path, report.to_string()).unwrap();
        self
    }

    /// The table, with its lines joined, so that a sentence can be found wherever it wraps.
    #[track_caller]
    pub fn prose(&self, flags: &str) -> String {
        self.exits(0, flags).stdout.replace('\n', " ")
    }

    pub fn command(&self, flags: &str) -> String {
        format!("roofline {} {flags}", self.path.display())
    }

    #[track_caller]
    pub fn exits(&self, code: i32, flags: &str) -> Ended {
        exits(code, &self.command(flags))
    }

    /// The judgement of the one kernel that the flags describe.
    #[track_caller]
    pub fn judged(&self, flags: &str) -> Value {
        self.exits(0, &format!("--format json {flags}")).json()["roofline"]["kernels"][0].take()
    }

    /// Writes a file beside the report, and gives its path.
    pub fn beside(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.folder.path().join(name);
        fs::write(&path, contents).unwrap();
        path.display().to_string()
    }
}

#[track_caller]
pub fn assert_near(actual: &Value, expected: f64) {
    let is_near = actual.as_f64().is_some_and(|actual| (actual / expected - 1.0).abs() < 1e-9);
    assert!(is_near, "{actual} is not {expected}");
}
