//! Checking the arrays of a call against each other, and what there is then to do.

use std::cmp::Reverse;

use super::array::{Array, Element, Location, PerAxis};
use super::overlap;
use super::refusal::Refusal;
use crate::kernel::strided::{Axis, Indices, MOST_AXES, Move, Unplannable};

/// A copy that was checked and is not empty. The addresses are those of the first elements.
#[derive(Clone, Debug)]
pub struct Strided {
    pub element: u32,
    /// By falling stride in the destination, where none is negative.
    pub axes: PerAxis<Axis>,
    pub dst: u64,
    pub src: u64,
}

impl Strided {
    /// With as few axes as will do.
    pub fn new(element: u32, axes: impl Iterator<Item = Axis>, dst: u64, src: u64) -> Strided {
        let axes = axes.filter(|axis| axis.extent > 1).collect();
        let mut copy = Strided { element, axes, dst, src };
        for axis in copy.axes.iter_mut().filter(|axis| axis.dst < 0) {
            let last = axis.extent as i64 - 1;
            copy.dst = copy.dst.wrapping_add_signed(last * axis.dst);
            copy.src = copy.src.wrapping_add_signed(last * axis.src);
            (axis.dst, axis.src) = (-axis.dst, -axis.src);
        }
        copy.axes.sort_unstable_by_key(|axis| Reverse(axis.dst));
        copy.axes.dedup_by(|inner, outer| {
            let extent = inner.extent as i64;
            let merges = (outer.dst, outer.src) == (inner.dst * extent, inner.src * extent);
            if merges {
                *outer = Axis { extent: outer.extent * inner.extent, ..*inner };
            }
            merges
        });
        copy
    }

    /// `None` if there is nothing to copy.
    pub fn between(dst: &Array, src: &Array) -> Result<Option<Strided>, Refusal> {
        check_pair(dst, src)?;
        let misfit = || Refusal::Shapes { dst: dst.shape.to_vec(), src: src.shape.to_vec() };
        // Axes are matched from the last, as in NumPy.
        let mut of_src = src.shape.iter().zip(&src.strides).rev();
        let mut axes = PerAxis::new();
        for (&extent, &stride) in dst.shape.iter().zip(&dst.strides).rev() {
            let src = match of_src.next() {
                Some((&same, &stride)) if same == extent => stride,
                Some((1, _)) | None => 0,
                Some(_) => return Err(misfit()),
            };
            axes.push(Axis { extent, dst: stride, src });
        }
        if of_src.any(|(&extent, _)| extent != 1) {
            return Err(misfit());
        }
        if dst.is_empty() {
            return Ok(None);
        }
        let copy = Strided::new(dst.element.bytes(), axes.into_iter(), dst.address, src.address);
        let is_onto_itself = (dst.location, copy.dst) == (src.location, copy.src)
            && copy.axes.iter().all(|axis| axis.dst == axis.src);
        if is_onto_itself {
            return Ok(None);
        }
        if overlap::between(dst, src) {
            return Err(Refusal::Overlaps("the source"));
        }
        if copy.axes.len() > MOST_AXES && [dst.location, src.location] != [Location::Host; 2] {
            return Err(Unplannable::TooManyAxes.into());
        }
        Ok(Some(copy))
    }

    /// Joins neighbours in a list that have one layout and lie between each other at even steps, such
    /// as the columns of a matrix. One launch then moves whole lines of memory.
    pub fn woven(copies: Vec<Strided>) -> Vec<Strided> {
        let mut weaves: Vec<(Strided, Axis)> = Vec::with_capacity(copies.len());
        for copy in copies {
            if let Some((first, across)) = weaves.last_mut()
                && let Some([dst, src]) = first.offsets_of_a_twin(&copy)
            {
                let count = across.extent as i64;
                if count == 1 || [dst, src] == [across.dst * count, across.src * count] {
                    *across =
                        Axis { extent: across.extent + 1, dst: dst / count, src: src / count };
                    continue;
                }
            }
            weaves.push((copy, Axis { extent: 1, dst: 0, src: 0 }));
        }
        let joined = |(first, across): (Strided, Axis)| match across.extent {
            1 => first,
            _ => Strided::new(
                first.element,
                first.axes.into_iter().chain([across]),
                first.dst,
                first.src,
            ),
        };
        weaves.into_iter().map(joined).collect()
    }

    /// `None` unless it has this layout and starts within one step of this copy, on both sides.
    fn offsets_of_a_twin(&self, other: &Strided) -> Option<[i64; 2]> {
        let longest = |stride: fn(&Axis) -> i64| {
            self.axes.iter().map(|axis| stride(axis).unsigned_abs()).max()
        };
        let is_near = self.dst.abs_diff(other.dst) < longest(|axis| axis.dst)?
            && self.src.abs_diff(other.src) < longest(|axis| axis.src)?;
        let is_twin = (self.element, &self.axes) == (other.element, &other.axes);
        (is_near && is_twin && self.axes.len() < MOST_AXES).then(|| {
            [other.dst.wrapping_sub(self.dst) as i64, other.src.wrapping_sub(self.src) as i64]
        })
    }

    pub fn bytes(&self) -> u64 {
        self.axes.iter().map(|axis| axis.extent).product::<u64>() * u64::from(self.element)
    }

    /// Whether it is one run of bytes on both sides.
    pub fn is_flat(&self) -> bool {
        match self.axes[..] {
            [] => true,
            [Axis { dst, src, .. }] => dst == src && dst == i64::from(self.element),
            _ => false,
        }
    }

    /// The same bytes the other way. Only its layout is of use if the source is broadcast.
    pub fn reversed(&self) -> Strided {
        let axes = self.axes.iter().map(|axis| Axis { dst: axis.src, src: axis.dst, ..*axis });
        Strided::new(self.element, axes, self.src, self.dst)
    }

    /// The part with these indices along one axis.
    pub fn part(&self, axis: usize, start: u64, extent: u64) -> Strided {
        let mut part = self.clone();
        part.dst = self.dst.wrapping_add_signed(start as i64 * self.axes[axis].dst);
        part.src = self.src.wrapping_add_signed(start as i64 * self.axes[axis].src);
        part.axes[axis].extent = extent;
        part
    }
}

fn check_pair(dst: &Array, src: &Array) -> Result<(), Refusal> {
    dst.check()?;
    src.check()?;
    if dst.element != src.element {
        return Err(Refusal::Types { dst: dst.element, src: src.element });
    }
    if dst.is_read_only {
        return Err(Refusal::ReadOnly);
    }
    if overlap::within(dst) { Err(Refusal::OverlapsItself) } else { Ok(()) }
}

/// A gather or a scatter that was checked and is not empty.
pub struct Indexed {
    /// The copy of the first row to the first row.
    pub row: Strided,
    /// Its extent counts the indices.
    pub rows: Axis,
    pub indices: Indices,
    pub indices_at: u64,
}

impl Indexed {
    /// `None` if there is nothing to copy.
    pub fn between(
        how: Move,
        table: &Array,
        indices: &Array,
        rows: &Array,
    ) -> Result<Option<Indexed>, Refusal> {
        let (dst, src) = if how == Move::Take { (rows, table) } else { (table, rows) };
        check_pair(dst, src)?;
        indices.check()?;
        if let Some(other) = [indices, rows].iter().find(|other| other.location != table.location) {
            return Err(Refusal::Devices(table.location, other.location));
        }
        if ![32, 64].map(Element::int).contains(&indices.element) {
            return Err(Refusal::IndexType(indices.element));
        }
        let (count, stride) = match (&indices.shape[..], &indices.strides[..]) {
            (&[count], &[stride]) if count > 1 => (count, stride),
            (&[count], _) => (count, 0),
            ([], _) => (1, 0),
            (shape, _) => return Err(Refusal::IndexShape(shape.into())),
        };
        let (&table_rows, of_a_row) = table.shape.split_first().ok_or(Refusal::NoRows)?;
        if rows.shape.split_first() != Some((&count, of_a_row)) {
            let needed = [&[count], of_a_row].concat();
            return Err(Refusal::RowShape { given: rows.shape.to_vec(), needed });
        }
        if rows.is_empty() {
            return Ok(None);
        }
        let bytes = indices.element.bytes();
        if !(indices.address | stride as u64).is_multiple_of(bytes.into()) {
            return Err(Refusal::IndexAlignment);
        }
        if table_rows == 0 {
            return Err(Refusal::EmptyTable);
        }
        for (other, name) in [(src, "the source"), (indices, "the indices")] {
            if overlap::between(dst, other) {
                return Err(Refusal::Overlaps(name));
            }
        }
        // The stride of an axis of 1 is never used, and may be anything.
        let stride_of = |of: &Array, axis| if of.shape[axis] > 1 { of.strides[axis] } else { 0 };
        let axis = |n: usize| Axis {
            extent: rows.shape[n],
            dst: stride_of(dst, n),
            src: stride_of(src, n),
        };
        let (element, axes) = (dst.element.bytes(), (1..rows.shape.len()).map(axis));
        Ok(Some(Indexed {
            row: Strided::new(element, axes, dst.address, src.address),
            rows: axis(0),
            indices: Indices { how, bytes, stride, table_rows },
            indices_at: indices.address,
        }))
    }
}
