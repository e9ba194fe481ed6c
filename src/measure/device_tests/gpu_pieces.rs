//! The PTX kernels that move pieces, and the vendor's shaped calls, on the first NVIDIA GPU.

use super::gpu::{plant, with_gpu};
use super::*;
use crate::base::units::GIB;
use crate::kernel::{Kernel, Pitches, Region};
use crate::measure::Misalignment;

fn region(width: u32, height: u32, depth: u32, gap: u32) -> Access {
    let side = |row| Pitches { row, slice: if depth > 1 { row * (height + 1) } else { 0 } };
    let (destination, source) = (side(width + gap), side(width + 3 * gap));
    Access::Region(Region { width, height, depth, destination, source })
}

fn bytes_of(access: Access) -> u64 {
    match access {
        Access::Region(region) => region.bytes(),
        _ => 301 * Workload { op: Op::Copy, access }.unit_bytes(),
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_variant_and_the_vendor_are_right_for_any_region_or_batch() {
    let mut workloads = Vec::new();
    for (width, gap) in
        [(1, 1), (6, 2), (20, 4), (8, 8), (48, 16), (1001, 23), (40_000, 16), (70_001, 1)]
    {
        workloads.extend([Op::Copy, Op::Write].map(|op| (op, region(width, 37, 1, gap))));
        workloads.extend([(3, 5), (5, 3)].map(|(h, d)| (Op::Copy, region(width, h, d, gap))));
        workloads.push((
            Op::Copy,
            Access::Batch { size: width, in_one_call: false, prefers_overlap: false },
        ));
    }
    with_gpu(|gpu| {
        for (op, access) in workloads {
            let (workload, bytes) = (Workload { op, access }, bytes_of(access));
            let kernels = gpu.abilities().kernels_for(workload);
            assert!(!kernels.is_empty(), "{workload}");
            let mut bench = bench(gpu, workload, bytes);
            for kernel in kernels {
                for (block, grid) in [(128, Grid::Tiles), (100, Grid::Blocks(3))] {
                    let config = Config { kernel, shape: Shape::new(block, grid) };
                    assert_eq!(
                        fault_of(&mut bench, config, bytes),
                        None,
                        "{} {access:?}",
                        kernel.name()
                    );
                }
            }
            let vendor = Work::Vendor { beside: Shape::new(1, Grid::Tiles) };
            assert_eq!(bench.prove(scenario(bytes), vendor), Ok(None), "{op} {access:?}");
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU with 49 GiB free"]
fn a_flat_copy_is_shifted_by_any_offsets_and_past_4_gib() {
    with_gpu(|gpu| {
        let workload = Workload { op: Op::Copy, access: region(1, 1, 1, 0) };
        let is_shifted = |kernel: &&Kernel| kernel.variant.family.shifts();
        let kernels =
            Vec::from_iter(gpu.abilities().kernels_for(workload).into_iter().filter(is_shifted));
        let mut bench = bench(gpu, Op::Copy, 5 * GIB);
        let small = (0..=255).map(|n: u8| (n / 16, n % 16, 4000 + u64::from(n)));
        for (source, destination, bytes) in small.chain([(1, 6, 5 * GIB - 3)]) {
            for &kernel in &kernels {
                let misaligned = Scenario {
                    misalignment: Misalignment { source, destination },
                    ..scenario(bytes)
                };
                let work = Work::Kernel(Config { kernel, shape: Shape::new(128, Grid::Tiles) });
                assert_eq!(
                    bench.prove(misaligned, work),
                    Ok(None),
                    "{} {misaligned:?}",
                    kernel.name()
                );
            }
        }
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_wrong_slice_a_lost_edge_and_a_filled_gap_are_caught() {
    with_gpu(|gpu| {
        for (op, access, (from, to)) in [
            (Op::Copy, region(48, 5, 3, 16), ("%slice, %a_slice", "%slice, %dst_slice")),
            (Op::Copy, region(1001, 5, 1, 23), ("@!%ragged bra", "bra")),
            (
                Op::Write,
                region(1001, 5, 1, 23),
                ("sub.u32 %t, %length, 1", "sub.u32 %t, %length, 0"),
            ),
        ] {
            let (workload, bytes) = (Workload { op, access }, bytes_of(access));
            let config = every_config(gpu, workload)[0];
            plant(gpu, config.kernel, from, to);
            assert!(fault_of(&mut bench(gpu, workload, bytes), config, bytes).is_some(), "{from}");
        }
    });
}
