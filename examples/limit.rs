//! Measures a device, and says how fast a kernel that reads 64 MiB and writes 32 MiB could be.
//!
//! `cargo run --release --example limit -- 0`, or `host` in place of the GPU's number.

use bwpeak::{Device, Error, Op, Protocol, Sweep};

const MIB: u64 = 1 << 20;

fn main() -> Result<(), Error> {
    let mut device = Device::open(&std::env::args().nth(1).unwrap_or("0".into()))?;
    let report = device.sweep(&Sweep::default().ops([Op::Triad]).sizes([32 * MIB]))?;
    report.warnings().for_each(|warning| eprintln!("warning: {warning}"));
    let limit = report.limit(64 * MIB, 32 * MIB, Protocol::Stream)?;
    let (name, microseconds) = (device.name(), limit.seconds * 1e6);
    println!("{name}: at least {microseconds:.1} us, at {:.1} GB/s", limit.gb_per_s);
    limit.notes.iter().for_each(|note| println!("{note}"));
    Ok(())
}
