//! A tensor unit's roof, from the vendor's GEMM on square matrices.

use super::Session;
use super::matrix::{Matrix, decode, is_close};
use super::sample::Warmed;
use crate::device::{Arithmetic, Error, Home, Place, Result};
use crate::experiment::recorder::DOES_NOT_FIT;
use crate::kernel::Pattern;
use crate::report::{ComputeRow, Load, Skip};
use crate::spec::{Element, Unit};

const SIZES: [u32; 7] = [256, 512, 1024, 2048, 4096, 8192, 16384];

/// The size that is also run on zeros and without rest, or else the largest that was measured.
const SUSTAINED_SIZE: u32 = 8192;

/// These are never run without rest, and only up to this size, past which no unit of an H100 gained
/// more than 0.4%. That keeps each to a third of the time of the others.
const BRIEF_UNITS: [Unit; 3] = [Unit::Fp16Tensor, Unit::Tf32Tensor, Unit::Int8Tensor];
const LARGEST_BRIEF_SIZE: u32 = 8192;

/// A size is left out if one call would take longer: a slow unit is at its roof well before.
const LONGEST_CALL_SECONDS: f64 = 0.1;

/// Elements that are checked: the four corners, and the rest at random.
const SPOTS: u64 = 64;

/// A unit's operands, on the host and on the device. A smaller product uses the start of each.
struct Operands {
    unit: Unit,
    library: String,
    matrices: [Matrix; 2],
    input: Element,
    product: Element,
    /// `a`, `b`, `d` and the workspace.
    places: [Place; 4],
}

impl Session<'_> {
    pub(super) fn tensor(&mut self, unit: Unit) -> Result<()> {
        let whole = self.blank(unit, None, Load::Burst);
        let elements = unit.elements().filter(|_| !unit.is_newer_than(&self.report.device.target));
        let Some(elements) = elements else {
            return self.keep(whole.skipped("this GPU has no such unit"));
        };
        let is_brief = BRIEF_UNITS.contains(&unit);
        let sizes: Vec<_> =
            SIZES.into_iter().filter(|&size| !is_brief || size <= LARGEST_BRIEF_SIZE).collect();
        let (mut operands, largest) = match self.operands(unit, elements, &sizes) {
            Ok(prepared) => prepared,
            Err(error) => return self.lose(whole, error),
        };

        let (mut slowest, mut measured) = (0.0, None);
        for size in sizes {
            let blank = self.blank(unit, Some(size), Load::Burst);
            if 8.0 * slowest > LONGEST_CALL_SECONDS {
                self.keep(blank.skipped(Skip::TooSlow))?;
            } else if size > largest {
                self.keep(blank.skipped(DOES_NOT_FIT))?;
            } else if let Some(warmed) = self.gemm(&operands, size, Load::Burst)? {
                (slowest, measured) = (warmed.call_time.0, Some(size));
            }
        }
        if let Some(size) = measured.map(|size| SUSTAINED_SIZE.min(size)) {
            operands.matrices = [elements[0]; 2].map(Matrix::zeros);
            for (zeros, place) in operands.matrices.iter().zip(operands.places) {
                self.device.repeat(place, operands.input.matrix_bytes(size), &zeros.tile)?;
            }
            self.gemm(&operands, size, Load::Zeros)?;
        }
        Ok(())
    }

    /// Without rest, at the size that `tensor` ran on zeros. It leaves the device hot: an H200 began the
    /// next job at 1785 MHz, not 1980.
    pub(super) fn sustain(&mut self, unit: Unit) -> Result<()> {
        let on_zeros =
            self.report.compute.iter().find(|row| (row.unit, row.load) == (unit, Load::Zeros));
        let size =
            on_zeros.and_then(|row| row.matrix_size).filter(|_| !BRIEF_UNITS.contains(&unit));
        let Some((size, elements)) = size.zip(unit.elements()) else { return Ok(()) };
        match self.operands(unit, elements, &[size]) {
            Ok((operands, _)) => self.gemm(&operands, size, Load::Sustained).map(drop),
            Err(error) => self.lose(self.blank(unit, Some(size), Load::Sustained), error),
        }
    }

    /// A failure costs only its own row, as long as the device still answers.
    fn lose(&mut self, blank: ComputeRow, error: Error) -> Result<()> {
        let (Error::Failed(_) | Error::Library(_)) = error else { return Err(error) };
        let probe = self
            .device
            .allocate(Home::Device, 1)
            .and_then(|byte| self.device.read(byte.at(0), &mut [0]));
        match probe {
            Ok(()) => self.keep(blank.skipped(error.to_string())),
            Err(_) => Err(error),
        }
    }

    /// With the largest of `sizes` that they have room for.
    fn operands(
        &mut self,
        unit: Unit,
        [input, product]: [Element; 2],
        sizes: &[u32],
    ) -> Result<(Operands, u32)> {
        let library = self.device.gemm_library()?;
        if self.device.plan_gemm(unit, SIZES[0])? == 0 {
            return Err(offers_none(&library));
        }
        let usable = self.device.usable_memory(Home::Device)?;
        let needed = |size| {
            2 * input.matrix_bytes(size) + product.matrix_bytes(size) + Arithmetic::WORKSPACE_BYTES
        };
        let largest = sizes.iter().copied().rfind(|&size| needed(size) <= usable);
        let largest = largest.ok_or_else(|| Error::Failed(DOES_NOT_FIT.into()))?;

        let (matrices, bytes) = (Matrix::pair(input), input.matrix_bytes(largest));
        let mut upload = |matrix: &Matrix| {
            let place = self.device.allocate(Home::Device, bytes)?.at(0);
            self.device.repeat(place, bytes, &matrix.tile).map(|()| place)
        };
        let (a, b) = (upload(&matrices[0])?, upload(&matrices[1])?);
        let d = self.device.allocate(Home::Device, product.matrix_bytes(largest))?.at(0);
        let workspace = self.device.allocate(Home::Device, Arithmetic::WORKSPACE_BYTES)?.at(0);
        let places = [a, b, d, workspace];
        Ok((Operands { unit, library, matrices, input, product, places }, largest))
    }

    /// Keeps one row, and gives its job if it has a rate.
    fn gemm(&mut self, of: &Operands, size: u32, load: Load) -> Result<Option<Warmed>> {
        let blank = self.blank(of.unit, Some(size), load);
        self.proven_and_timed(of, size, blank.clone())
            .or_else(|error| self.lose(blank, error).map(|()| None))
    }

    fn proven_and_timed(
        &mut self,
        of: &Operands,
        size: u32,
        blank: ComputeRow,
    ) -> Result<Option<Warmed>> {
        let best = self.fastest(of, size)?;
        // All ones is a NaN, which is close to nothing, or the integer -1.
        self.device.fill(
            of.places[2],
            of.product.matrix_bytes(size),
            Pattern::constant(u8::MAX),
        )?;
        self.device.time_job(best.job, 1, false)?;
        if let Some(detail) = self.first_wrong_element(of, size)? {
            return self.keep_corrupt(blank, detail).map(|()| None);
        }
        let flops = 2.0 * f64::from(size).powi(3);
        let (measured, conditions) = self.throughput(best, blank.load, flops, &of.library)?;
        self.keep(ComputeRow { measured: Some(measured), conditions: Some(conditions), ..blank })?;
        Ok(Some(best))
    }

    fn fastest(&mut self, of: &Operands, size: u32) -> Result<Warmed> {
        let [a, b, d, workspace] = of.places;
        let (mut best, mut refusal) = (None::<Warmed>, offers_none(&of.library));
        for algorithm in 0..self.device.plan_gemm(of.unit, size)? {
            match self.warm_up(Arithmetic::Gemm { algorithm, a, b, d, workspace }) {
                Ok(warmed) if best.is_none_or(|best| warmed.call_time < best.call_time) => {
                    best = Some(warmed)
                }
                Ok(_) => {}
                // A library may offer what it then refuses to run.
                Err(error @ Error::Failed(_)) => refusal = error,
                Err(error) => return Err(error),
            }
        }
        best.ok_or(refusal)
    }

    fn first_wrong_element(&mut self, of: &Operands, size: u32) -> Result<Option<String>> {
        let ([a, b], d, last) = (&of.matrices, of.places[2], size - 1);
        let mut random = fastrand::Rng::with_seed(size.into());
        let anywhere = (4..SPOTS).map(|_| [random.u32(..size), random.u32(..size)]);
        for [i, j] in [[0, 0], [0, last], [last, 0], [last, last]].into_iter().chain(anywhere) {
            let mut element = vec![0; of.product.bytes()];
            let index = i64::from(j) * i64::from(size) + i64::from(i);
            self.device.read(d.shifted(element.len() as i64 * index), &mut element)?;
            let actual = decode(of.product, &element);
            let exact: f64 = a.row(size, i).zip(b.row(size, j)).map(|(x, y)| x * y).sum();
            if !is_close(of.unit, size, exact, actual) {
                return Ok(Some(format!(
                    "element ({j}, {i}) should be {exact:.2} but is {actual}"
                )));
            }
        }
        Ok(None)
    }
}

fn offers_none(library: &str) -> Error {
    Error::Failed(format!("{library} has no such GEMM for this GPU"))
}
