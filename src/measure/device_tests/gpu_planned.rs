//! The planned PTX kernels on the first NVIDIA GPU.

use super::gpu::{plant, with_gpu};
use super::*;
use crate::device::cuda::Context;
use crate::device::gpu::Gpu;
use crate::kernel::strided::cases::{Case, Dice, Gather};
use crate::kernel::strided::{Addresses, Axis, Indices, Move, Plan, Planner, Span, variants};

/// On both sides of each array. The whole buffer is compared, so a stray store shows.
const GUARD: u64 = 256;
const LARGEST: u64 = 8 * MIB;

/// Buffers for the destination, the source, the indices and the flag.
struct Rig<'a> {
    gpu: &'a mut Gpu<Context>,
    buffers: [crate::device::Buffer; 4],
}

impl Rig<'_> {
    fn with(test: impl FnOnce(&mut Rig)) {
        with_gpu(|gpu| {
            let buffers = [(); 4].map(|()| gpu.allocate(Home::Device, LARGEST).unwrap());
            test(&mut Rig { gpu, buffers });
        });
    }

    /// Puts each content so far past its guard, and runs the plan from the elements at `starts`.
    /// Gives the destination, and whether the flag was set.
    fn run(
        &mut self,
        plan: &Plan,
        contents: [Vec<u8>; 3],
        skews: [u64; 2],
        starts: [u64; 2],
    ) -> (Vec<u8>, bool) {
        let guarded = |bytes: &[u8], skew: u64| {
            [&vec![0xA5; (GUARD + skew) as usize], bytes, &[0xA5; GUARD as usize]].concat()
        };
        let [dst, src, indices] = &contents;
        let all = [
            guarded(dst, skews[0]),
            guarded(src, skews[1]),
            guarded(indices, 0),
            guarded(&[0; 4], 0),
        ];
        let at: [u64; 4] =
            std::array::from_fn(|i| self.gpu.written(self.buffers[i], &all[i]) + GUARD);
        let [dst, src] = [0, 1].map(|side| at[side] + skews[side] + starts[side]);
        self.gpu.launch_plan(plan, Addresses { dst, src, indices: at[2], flag: at[3] });
        let (mut found, mut flag) = (all[0].clone(), [0]);
        let reader = self.gpu.compute().unwrap();
        reader.read(self.buffers[0].at(0), &mut found).unwrap();
        reader.read(self.buffers[3].at(GUARD), &mut flag).unwrap();
        let inside = found[(GUARD + skews[0]) as usize..][..contents[0].len()].to_vec();
        assert!(found == guarded(&inside, skews[0]), "a guard was overwritten");
        (inside, flag == [1])
    }

    fn run_case(&mut self, plan: &Plan, case: &Case, indices: Vec<u8>) -> (Vec<u8>, bool) {
        let [dst, src] = case.buffers();
        self.run(plan, [dst, src, indices], case.skews, case.starts)
    }
}

/// With few multiprocessors, even a small array goes through full tiles.
fn planner() -> Planner {
    Planner::new(false, 1)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn seeded_layouts_are_exact() {
    Rig::with(|rig| {
        let cases = (0..900).map(|seed| Case::seeded(seed, 1 << [10, 15, 17][seed as usize % 3]));
        let grouped = [Case::reversed(1, &[23, 29, 31, 19]), Case::reversed(2, &[8, 16, 12, 16])];
        for case in
            cases.chain(grouped).filter(|case| case.lengths.iter().all(|&n| n < LARGEST / 2))
        {
            let [dst, src] = case.addresses([0; 2]);
            let plan = planner().copy(case.element, &case.axes, dst, src).unwrap();
            let is_exact = rig.run_case(&plan, &case, Vec::new()).0 == case.expected();
            assert!(is_exact, "{}: {case:?}", plan.launches[0].kernel);
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn rows_follow_their_indices_and_a_bad_index_only_sets_the_flag() {
    Rig::with(|rig| {
        for gather in (0..300).map(|seed| Gather::seeded(seed, 4 << 10)) {
            let plan = gather.plan(planner(), [0; 2]);
            let found = rig.run_case(&plan, &gather.case, gather.index_bytes());
            assert!(found == gather.expected(), "{}: {gather:?}", plan.launches[0].kernel);
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_list_may_hold_any_lengths_at_any_alignments() {
    let (dice, mut spans, mut ends) = (&mut Dice(1), Vec::new(), [0; 2]);
    for _ in 0..400 {
        let longest = dice.pick(&[70, 70, 20_000]);
        let ([dst, src], bytes) = (ends.map(|end| end + dice.below(20)), dice.below(longest));
        spans.push(Span { dst, src, bytes });
        ends = [dst + bytes, src + bytes];
    }
    let case = Case::new(1, vec![Axis { extent: ends[0].max(ends[1]), dst: 1, src: 1 }]);
    let [mut expected, source] = case.buffers();
    for &Span { dst, src, bytes } in &spans {
        let from = &source[src as usize..][..bytes as usize];
        expected[dst as usize..][..from.len()].copy_from_slice(from);
    }
    Rig::with(|rig| {
        assert!(rig.run_case(&planner().list(&spans), &case, Vec::new()).0 == expected)
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU from sm_90 on"]
fn additions_to_one_row_are_atomic() {
    let floats = |value: f32, count| value.to_le_bytes().repeat(count);
    let rows = Axis { extent: 30_000, dst: 32, src: 32 };
    let indices = Indices { how: Move::Add, bytes: 4, stride: 4, table_rows: 3 };
    let list = Vec::from_iter((0..30_000u32).flat_map(|row| (row % 3).to_le_bytes()));
    Rig::with(|rig| {
        for kernel in variants(false).into_iter().filter(|v| v.op == Op::Add) {
            let plan = planner().insisting_on(kernel, 256).rows(32, rows, &[], indices, 0, 0);
            let contents = [floats(0.5, 24), floats(1.0, 240_000), list.clone()];
            let (found, _) = rig.run(&plan.unwrap(), contents, [0; 2], [0; 2]);
            assert_eq!(found, floats(10_000.5, 24), "{kernel}");
        }
    });
}

fn permute(text: &str) -> Workload {
    Workload { op: Op::Copy, access: format!("permute:{text}").parse().unwrap() }
}

/// Its proof takes a minute unless the tests are built with `--release`.
#[test]
#[ignore = "needs an NVIDIA GPU with 10 GiB free"]
fn a_huge_transpose_is_right_past_4_gib() {
    with_gpu(|gpu| {
        let workload = permute("16411x16417/1,0/16B");
        let (bytes, configs) = (workload.unit_bytes(), every_config(gpu, workload));
        let tiled = configs.iter().find(|config| config.kernel.name().contains("tiled")).unwrap();
        assert_eq!(fault_of(&mut bench(gpu, workload, bytes), *tiled, bytes), None);
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_lost_ragged_end_is_caught() {
    with_gpu(|gpu| {
        let workload = permute("601x523/1,0/4B");
        let (bytes, configs) = (workload.unit_bytes(), every_config(gpu, workload));
        let config = *configs.iter().find(|config| config.kernel.name().contains("tiled")).unwrap();
        assert_eq!(fault_of(&mut bench(gpu, workload, bytes), config, bytes), None);
        plant(gpu, config.kernel, "setp.ne.u32 %p, %part, 0;", "setp.ge.u32 %p, %part, 0;");
        assert!(fault_of(&mut bench(gpu, workload, bytes), config, bytes).is_some());
    });
}
