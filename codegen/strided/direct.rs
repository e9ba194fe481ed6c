//! Launches in which each thread moves single elements, with or without an index for each row.

use super::piece::{DST, Piece, SRC};
use super::table::{self, Direct, Walk, halves};
use super::{Indices, Launch, Move, Planner, THREADS};
use crate::variant::{Family, Op, Variant};

/// A load waits for its index, so rows this long keep two vectors in flight. Rows of 64 B
/// gain nothing by it.
const LONG_ROW: u64 = 256;

/// `indexed` has the table's stride from row to row, for which the piece's last axis has 0.
pub fn launch(planner: &Planner, piece: &Piece, indexed: Option<(Indices, i64)>) -> Launch {
    let (op, family) = match indexed.map(|(indices, _)| indices.how) {
        None => (Op::Copy, Family::Direct),
        Some(Move::Take) => (Op::Copy, Family::Take),
        Some(Move::Put) => (Op::Copy, Family::Put),
        Some(Move::Add) => (Op::Add, Family::Put),
    };
    let (width, elements) = (piece.width, piece.elements());
    let row_bytes = u64::from(width) * elements / piece.axes.last().map_or(1, |rows| rows.extent);
    let unroll = match width {
        _ if planner.is_amd => 1,
        // Every element can have a thread at once, and the shorter code starts 0.4 us sooner.
        ..16 if op == Op::Copy && elements <= u64::from(planner.multiprocessors) * 1024 => 1,
        ..16 => 4,
        _ if indexed.is_some() && op == Op::Copy && row_bytes >= LONG_ROW => 2,
        _ => 1,
    };
    let usual = Variant { width, unroll, ..Variant::new(op, family) };
    let wish = planner.wish_like(usual);
    let (kernel, threads) = wish.map_or((usual, THREADS), |wish| (wish.kernel, wish.threads));

    let [dst, src] = [DST, SRC].map(|side| piece.reach(side));
    let mut head = Direct {
        elements: elements as u32,
        dst_start: dst.start,
        src_start: src.start,
        block_size: threads,
        ..Direct::default()
    };
    let mut first_index = 0;
    if let Some((indices, row_stride)) = indexed {
        // A negative index then compares as too large, whatever its width.
        let limit = 1 << (8 * indices.bytes - 1);
        [head.table_rows, head.table_rows_high] = halves(indices.table_rows.min(limit));
        [head.row_stride, head.row_stride_high] = halves(row_stride as u64);
        [head.index_stride, head.index_stride_high] = halves(indices.stride as u64);
        head.index_bytes = indices.bytes;
        first_index = indices.stride.wrapping_mul(piece.first_row as i64);
    }
    let walk = Walk::over(piece.axes.iter().map(|axis| (axis.extent, [axis.dst, axis.src])));
    Launch {
        kernel,
        blocks: head.elements.div_ceil(threads * kernel.unroll),
        threads,
        shared: 0,
        offsets: [dst.base, src.base, first_index],
        table: table::packed(head.words().into_iter().chain(walk.words())),
    }
}
