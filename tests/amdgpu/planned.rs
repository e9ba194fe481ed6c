//! The planned kernels in the interpreter, with no byte to spare around any array.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::emitted;
use crate::interpreter::Program;
use crate::memory::{Sparse, buffer};
use crate::strided::cases::{Case, Gather};
use crate::strided::{Addresses, Axis, Indices, Move, Plan, Planner, Span, variants};
use crate::variant::{Family, Gfx, Op, Variant};

const BASES: [u64; 2] = [buffer(0), buffer(1)];
const INDICES: u64 = buffer(2);
const FLAG: u64 = buffer(3);

static PROGRAMS: LazyLock<HashMap<(Gfx, Variant), Program>> = LazyLock::new(|| {
    let of = |source: &emitted::Source| {
        let (v, _) = Variant::named(&source.name).filter(|(v, _)| v.family.is_planned())?;
        Some(((source.gfx, v), Program::parse(&source.text).unwrap()))
    };
    emitted::all().iter().filter_map(of).collect()
});

/// With one compute unit, even a small array goes through tiles.
fn planner() -> Planner {
    Planner::new(true, 1)
}

fn run(gfx: Gfx, plan: &Plan, at: Addresses, memory: &mut Sparse) {
    for launch in &plan.launches {
        let program = &PROGRAMS[&(gfx, launch.kernel)];
        program.run(launch.blocks, launch.threads, &launch.arguments(at), memory).unwrap();
        assert!(std::mem::take(&mut memory.shared) <= launch.shared as usize);
    }
}

/// Gives the destination, and whether the flag was set.
fn outcome(gfx: Gfx, plan: &Plan, case: &Case, indices: Vec<u8>) -> (Vec<u8>, bool) {
    let ([dst, src], [to, from]) = (case.addresses(BASES), case.buffers());
    let mut memory = Sparse::default();
    memory.map(dst - case.starts[0], to);
    memory.map(src - case.starts[1], from);
    memory.map(INDICES, indices);
    memory.map(FLAG, vec![0; 4]);
    run(gfx, plan, Addresses { dst, src, indices: INDICES, flag: FLAG }, &mut memory);
    (memory.window(dst - case.starts[0]).bytes.clone(), memory.window(FLAG).bytes == [1, 0, 0, 0])
}

fn check(gfx: Gfx, planner: Planner, case: &Case) -> Vec<Variant> {
    let [dst, src] = case.addresses(BASES);
    let plan = planner.copy(case.element, &case.axes, dst, src).unwrap();
    assert!(outcome(gfx, &plan, case, Vec::new()).0 == case.expected(), "{gfx}, {case:?}");
    plan.launches.iter().map(|launch| launch.kernel).collect()
}

#[test]
fn seeded_copies_are_exact_with_every_kernel_of_every_dialect() {
    let strided = variants(true).into_iter().filter(|v| v.family.layout == Family::Tiled.layout);
    let mut seeds = 0..;
    for (gfx, kernel) in strided.flat_map(|kernel| Gfx::DIALECTS.map(|gfx| (gfx, kernel))) {
        let cases = seeds.by_ref().map(|seed| Case::seeded(seed, 5 << 10));
        for case in cases.filter(|case| case.element == kernel.width).take(3) {
            assert_eq!(check(gfx, planner().insisting_on(kernel, 128), &case), [kernel]);
        }
    }
}

#[test]
fn grouped_axes_and_halos_are_exact() {
    for gfx in Gfx::DIALECTS {
        check(gfx, planner(), &Case::reversed(8, &[67, 5, 13]));
        check(gfx, planner(), &Case::reversed(4, &[131, 37]));
    }
}

#[test]
fn rows_follow_their_indices_and_a_bad_index_only_sets_the_flag() {
    let mut kernels = HashSet::new();
    for (seed, gfx) in (0..120).zip(Gfx::DIALECTS.into_iter().cycle()) {
        let gather = Gather::seeded(seed, 1 << 10);
        let plan = gather.plan(planner(), BASES);
        let found = outcome(gfx, &plan, &gather.case, gather.index_bytes());
        assert!(found == gather.expected(), "{gfx}, {gather:?}");
        kernels.insert(plan.launches[0].kernel);
    }
    assert_eq!(kernels.len(), 10);
}

#[test]
fn rows_past_4_gib_are_added_to_as_often_as_they_are_named() {
    let floats = |values: &[f32]| Vec::from_iter(values.iter().flat_map(|v| v.to_le_bytes()));
    let (far, [dst, src]) = (5i64 << 30, BASES);
    let indices = Indices { how: Move::Add, bytes: 8, stride: 8, table_rows: 1 << 33 };
    let rows = Axis { extent: 3, dst: 8, src: 8 };
    let plan = planner().rows(8, rows, &[], indices, dst, src).unwrap();
    let adding = Vec::from_iter(PROGRAMS.keys().filter(|(_, v)| v.op == Op::Add));
    assert_eq!(adding.len(), 4);
    for &(gfx, _) in adding {
        let (mut memory, row) = (Sparse::default(), dst + 8 * far as u64);
        memory.map(row, floats(&[0.5, 0.25, 7.0, 8.0]));
        memory.map(src, floats(&[1.0, 2.0, 10.0, 20.0, 100.0, 200.0]));
        memory.map(INDICES, [far, far + 1, far].map(i64::to_le_bytes).concat());
        run(gfx, &plan, Addresses { dst, src, indices: INDICES, flag: FLAG }, &mut memory);
        assert_eq!(memory.window(row).bytes, floats(&[101.5, 202.25, 17.0, 28.0]), "{gfx}");
    }
}

#[test]
fn a_list_may_hold_any_lengths_at_any_alignments() {
    let span = |n: u64| Span {
        dst: BASES[0] + (n << 32) + 3 * n,
        src: BASES[1] + (n << 30) + n * n / 5,
        bytes: if n.is_multiple_of(50) { 4090 + n } else { n },
    };
    let data = |span: &Span| Vec::from_iter((0..span.bytes).map(|i| (span.src + i % 251) as u8));
    let all = Vec::from_iter((0..170).map(span));
    // Only one dialect takes enough of them for two launches.
    for (gfx, step) in Gfx::DIALECTS.into_iter().zip([1, 7, 7, 7, 7, 7]) {
        let spans = Vec::from_iter(all.iter().copied().step_by(step));
        let mut memory = Sparse::default();
        for span in &spans {
            memory.map(span.dst, data(span).iter().map(|byte| !byte).collect());
            memory.map(span.src, data(span));
        }
        run(gfx, &planner().list(&spans), Addresses::default(), &mut memory);
        assert!(spans.iter().all(|span| memory.window(span.dst).bytes == data(span)), "{gfx}");
    }
}

#[test]
fn a_tile_without_its_barrier_is_caught() {
    let case = Case::reversed(4, &[48, 48]);
    let [dst, src] = case.addresses(BASES);
    let launch = planner().copy(4, &case.axes, dst, src).unwrap().launches.remove(0);
    let source = emitted::named(&launch.kernel.to_string())[0].replacing("s_barrier", "s_nop 0");
    let mut memory = Sparse::default();
    BASES.into_iter().zip(case.buffers()).for_each(|(base, bytes)| memory.map(base, bytes));
    let arguments = launch.arguments(Addresses { dst, src, ..Addresses::default() });
    let program = Program::parse(&source.text).unwrap();
    let fault = program.run(launch.blocks, launch.threads, &arguments, &mut memory).unwrap_err();
    assert!(fault.contains("reads LDS that it has not written"), "{fault}");
}
