//! Real profiles of `benches/record.py`, against the shipped reports. A file that is named after a
//! part is from one of the cards of its report.

use serde_json::Value;

use crate::{each, exits};

struct Ranked {
    kernels: Vec<Value>,
    stderr: String,
}

fn number(kernel: &Value, field: &str) -> f64 {
    kernel[field].as_f64().unwrap_or(0.0)
}

impl Ranked {
    fn of(file: &str) -> Ranked {
        let path = format!("{}/tests/data/profiles/{file}", env!("CARGO_MANIFEST_DIR"));
        let gpu = if file.starts_with("h200") { "H200" } else { "H100" };
        let ended = exits(0, &format!("roofline --gpu {gpu} --format json --points '{path}'"));
        let kernels = serde_json::from_value(ended.json()["roofline"]["kernels"].take()).unwrap();
        assert!(!ended.stderr.contains("the profile is from"), "{}", ended.stderr);
        Ranked { kernels, stderr: ended.stderr }
    }

    fn named(&self, part: &str) -> impl Iterator<Item = &Value> {
        self.kernels.iter().filter(move |kernel| kernel["name"].as_str().unwrap().contains(part))
    }

    fn judged_share(&self) -> f64 {
        let spent = |kernel: &Value| number(kernel, "calls") * number(kernel, "seconds");
        let judged = self.kernels.iter().filter(|kernel| !kernel["gain_seconds"].is_null());
        judged.map(spent).sum::<f64>() / self.kernels.iter().map(spent).sum::<f64>()
    }

    /// The greatest share of its limit, among the kernels that are bound by arithmetic or not.
    fn highest(&self, by_arithmetic: bool) -> f64 {
        let kernels = self.kernels.iter().filter(|k| (k["bound_by"] == "compute") == by_arithmetic);
        kernels.map(|kernel| number(kernel, "share_of_limit")).fold(0.0, f64::max)
    }
}

#[test]
fn in_a_training_step_the_transpose_ranks_first_and_the_add_is_at_its_limit() {
    for file in ["eager.json.gz", "compiled.json.gz"] {
        let ranked = Ranked::of(file);
        assert_eq!(ranked.kernels[0]["name"], "aten::copy_ f32[16384,16384] [16384,16384].T");
        let add = ranked.named("aten::add f32[8192,8192]").next().unwrap();
        assert!(number(add, "share_of_limit") > 0.95, "{add}");
        assert!(ranked.judged_share() > 0.99, "{file}");
        assert!(ranked.highest(false).max(ranked.highest(true)) < 1.02, "{file}");
    }
}

#[test]
fn against_a_report_of_its_own_card_a_whole_step_is_judged_and_nothing_passes_its_limit() {
    for (file, add) in [
        ("h200-eager.json.gz", "aten::add f32[8192,8192]"),
        ("h200-compiled.json.gz", "aten::add f32[8192,8192]"),
        ("h200-ncu-eager.csv.gz", "CUDAFunctor_add<float>"),
        ("h100-ncu-compiled.csv.gz", "CUDAFunctor_add<float>"),
    ] {
        let ranked = Ranked::of(file);
        assert_eq!(ranked.kernels[0]["bytes_written"], 1 << 30, "{file}");
        let add = ranked.named(add).find(|add| add["bytes_written"] == 256 << 20).unwrap();
        assert!(number(add, "share_of_limit") > 0.95, "{add}");
        assert!(ranked.judged_share() > 0.99, "{file}");
        assert!(ranked.highest(false).max(ranked.highest(true)) < 1.02, "{file}");
    }
}

#[test]
fn every_kind_of_op_is_counted_from_the_cache_to_dram() {
    let ranked = Ranked::of("ops.json.gz");
    let unknown = ranked.kernels.iter().filter(|kernel| kernel["gain_seconds"].is_null());
    assert_eq!(each(&unknown.cloned().collect(), "name"), ["aten::randperm"]);
    for kernel in ranked.kernels.iter().filter(|kernel| kernel["bound_by"] != "compute") {
        assert!(number(kernel, "share_of_limit") < 1.02, "{kernel}");
    }
    // It beats a loop of its size by 4%, since it leaves its last writes in the cache.
    let cast = ranked.named("aten::copy_ bf16[12288,2048] f32[12288,2048]").next().unwrap();
    assert!(
        cast["memory"]["protocol"] == "cold" && number(cast, "share_of_limit") > 0.95,
        "{cast}"
    );
    let mut units: Vec<_> = ranked.named("aten::mm").map(|mm| mm["unit"].as_str()).collect();
    units.sort();
    assert_eq!(units, ["fp16-tensor", "fp32-vector", "tf32-tensor"].map(Some));
}

#[test]
fn the_raw_page_ranks_the_transpose_first_and_counts_all_that_the_add_writes() {
    let ranked = Ranked::of("ncu-compiled-raw.csv.gz");
    assert_eq!(ranked.kernels[0]["bytes_written"], 1 << 30);
    let add = ranked.named("CUDAFunctor_add<float>").next().unwrap();
    assert!(add["bytes_written"] == 256 << 20 && number(add, "share_of_limit") > 0.95, "{add}");
    assert!(ranked.named("nvjet").all(|product| product["limit_seconds"].is_null()));
    assert!(ranked.highest(false) < 1.02);
}

#[test]
fn the_details_page_counts_a_products_flop_and_says_that_it_was_cut_short() {
    let ranked = Ranked::of("ncu-eager-details.csv.gz");
    let projection = 2.0 * 8192.0 * 1024.0 * 3072.0;
    assert!(ranked.named("nvjet").any(|product| product["flops"] == projection));
    assert!(ranked.judged_share() == 1.0 && ranked.highest(false).max(ranked.highest(true)) < 1.02);
    assert!(ranked.stderr.contains("may lack launches"), "{}", ranked.stderr);
}

#[test]
fn no_two_rows_of_a_real_ranking_read_alike() {
    let profile = "tests/data/profiles/ncu-eager-details.csv.gz";
    let text = exits(0, &format!("roofline --gpu H100 --points {profile}")).stdout;
    let table = text.split("\n\n").find(|part| part.starts_with("Kernels by")).unwrap();
    let names: std::collections::HashSet<_> =
        table.lines().skip(2).map(|row| row.split("  ").next().unwrap()).collect();
    assert_eq!(names.len(), 15, "{table}");
}
