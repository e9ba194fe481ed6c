//! Copies between any host memory and the device, each in the way that a plan names.

mod chunks;
mod crew;
mod helpers;
mod host_copy;
#[cfg(test)]
mod tests;

use std::sync::Mutex;
use std::{mem, process};

use strum::VariantArray;

use super::driver::{Command, Copies, Driver, Stream};
use crate::base::sync::lock;
use crate::device::staging::{Allowance, CopyPlan, Piece, Staging, Toward, Way};
use crate::device::{Error, HostMemory, Result, ram};
use crew::Crew;
use helpers::Helpers;

/// One for each context, which threads share. Every copy starts after the work that is on its stream,
/// and has ended when the call returns, whether or not it failed.
pub struct Stager<D: Driver> {
    /// One for each direction. Copies in one direction take turns, as they would on the link.
    crews: [Mutex<Crew<D>>; 2],
    helpers: Helpers,
    allowance: Allowance,
    process: u32,
    driver: D,
}

// SAFETY: a driver's twin holds only handles, which both vendors let any thread use, and the crews
// are behind locks.
unsafe impl<D: Driver> Send for Stager<D> {}
// SAFETY: as above.
unsafe impl<D: Driver> Sync for Stager<D> {}

impl<D: Driver> Stager<D> {
    /// It takes no thread, stream or pinned memory until a copy needs them.
    ///
    /// # Safety
    /// The driver's context outlives it, and is current when it is dropped.
    pub unsafe fn new(driver: &D, pci_address: Option<&str>) -> Stager<D> {
        let allowance = Allowance::beside(pci_address);
        Stager {
            crews: Default::default(),
            helpers: Helpers::within(allowance),
            allowance,
            process: process::id(),
            // SAFETY: the caller vouches for the context.
            driver: unsafe { driver.twin() },
        }
    }

    /// # Safety
    /// The context is current, the stream is of it, and every range is allocated. Nothing else
    /// touches a destination meanwhile.
    pub unsafe fn copy(
        &self,
        stream: &Stream,
        toward: Toward,
        pieces: &[Piece],
        plan: &CopyPlan,
    ) -> Result<()> {
        // Where every kind of memory takes memcpy, the driver need not be asked which this is.
        if let [Piece { bytes: bytes @ 1.., .. }] = *pieces
            && HostMemory::VARIANTS
                .iter()
                .all(|&any| plan.way(toward, any, 1, bytes) == Way::Memcpy)
        {
            // SAFETY: the caller vouches for the stream and the ranges.
            return unsafe { self.direct(stream, toward, pieces) };
        }
        let pieces = pieces.iter().copied().filter(|piece| piece.bytes > 0);
        let (pinned, pageable): (Vec<_>, Vec<_>) =
            pieces.partition(|piece| self.driver.mapped(piece.host).is_some());
        for (pieces, is_pinned) in [(pinned, true), (pageable, false)] {
            let Some(largest) = pieces.iter().max_by_key(|piece| piece.bytes) else { continue };
            let is_untouched = || {
                largest.bytes >= Staging::LEAST_SHARE
                    && ram::is_untouched(largest.host + largest.bytes / 2)
            };
            let memory = match toward {
                _ if is_pinned => HostMemory::Pinned,
                _ if !is_untouched() => HostMemory::Pageable,
                Toward::Device => HostMemory::MappedFile,
                Toward::Host => HostMemory::Fresh,
            };
            let (count, total) = (pieces.len() as u64, pieces.iter().map(|p| p.bytes).sum::<u64>());
            let way = plan.way(toward, memory, count, total / count);
            let staging = match way {
                Way::Staging(staging) => staging.fitted(total, self.allowance),
                _ => None,
            };
            // SAFETY: the caller vouches for the stream and the ranges.
            unsafe {
                match staging {
                    Some(staging) => self.staged(stream, toward, &pieces, staging),
                    None if is_pinned && count > 1 && way != Way::Memcpy => {
                        self.batched(stream, toward, &pieces, way == Way::FlaggedBatch)
                    }
                    None => self.direct(stream, toward, &pieces),
                }
            }?;
        }
        Ok(())
    }

    /// Through pinned buffers.
    ///
    /// # Safety
    /// As for `copy`. `Staging::fitted` gave the recipe.
    pub(super) unsafe fn staged(
        &self,
        stream: &Stream,
        toward: Toward,
        pieces: &[Piece],
        staging: Staging,
    ) -> Result<()> {
        self.with_crew(stream, toward, |crew| {
            crew.equip(&self.driver, staging, self.allowance)?;
            // SAFETY: the caller vouches for the ranges, and the crew has what the recipe needs.
            unsafe { crew.stage(&self.driver, &self.helpers, toward, pieces, staging) }
        })
    }

    /// Pins the caller's own memory for the length of the copy. No plan does that, since it is not safe
    /// while another thread copies from the same pages.
    ///
    /// # Safety
    /// As for `copy`, and nothing else uses the host's pages meanwhile.
    pub(super) unsafe fn registered(
        &self,
        stream: &Stream,
        toward: Toward,
        piece: Piece,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the ranges, and the copy ends before the pages are let go.
        unsafe {
            let _pinned = self.driver.register(piece.host, piece.bytes)?;
            self.direct(stream, toward, &[piece])
        }
    }

    /// Lets another thread use it.
    pub(super) fn make_current(&self) -> Result<()> {
        self.driver.make_current()
    }

    /// # Safety
    /// As for `copy`.
    unsafe fn direct(&self, stream: &Stream, toward: Toward, pieces: &[Piece]) -> Result<()> {
        // SAFETY: the caller vouches for the ranges, which are still there after the wait.
        let queued = unsafe { queue_each(&self.driver, stream, toward, pieces) };
        queued.and(self.driver.synchronize(stream))
    }

    /// On a stream of the crew's, since the batch call refuses the default stream.
    ///
    /// # Safety
    /// As for `copy`, with pinned memory.
    unsafe fn batched(
        &self,
        stream: &Stream,
        toward: Toward,
        pieces: &[Piece],
        prefers_overlap: bool,
    ) -> Result<()> {
        self.with_crew(stream, toward, |crew| {
            let own = &crew.streams(&self.driver, 1)?[0];
            // SAFETY: the caller vouches for the ranges, and `with_crew` waits after a failure.
            unsafe { queue_together(&self.driver, own, toward, pieces, prefers_overlap) }?;
            self.driver.synchronize(own)
        })
    }

    /// After a failure, the crew ends its work and gives back all that it holds.
    fn with_crew(
        &self,
        stream: &Stream,
        toward: Toward,
        work: impl FnOnce(&mut Crew<D>) -> Result<()>,
    ) -> Result<()> {
        // A child has neither the threads nor the context, and the lock may have been held at the fork.
        if process::id() != self.process {
            return Err(Error::Failed(
                "this process was forked after its parent had used the GPU, and so cannot use it; \
                 start it with spawn in place of fork"
                    .into(),
            ));
        }
        // Before the lock, so that one caller's busy stream holds up no other caller.
        let waited = self.driver.synchronize(stream);
        let mut crew = lock(&self.crews[toward as usize]);
        waited.and_then(|()| work(&mut crew)).inspect_err(|_| crew.disband(&self.driver))
    }
}

impl<D: Driver> Drop for Stager<D> {
    fn drop(&mut self) {
        if process::id() != self.process {
            mem::forget(mem::take(&mut self.crews));
            mem::forget(mem::replace(&mut self.helpers, Helpers::within(self.allowance)));
        }
    }
}

/// # Safety
/// As for `Driver::queue`.
unsafe fn queue_each<D: Driver>(
    driver: &D,
    stream: &Stream,
    toward: Toward,
    pieces: &[Piece],
) -> Result<()> {
    pieces.iter().try_for_each(|piece| {
        let ([dst, src], to_host) = (piece.ends(toward), toward == Toward::Host);
        let transfer = Command::Transfer { dst, src, bytes: piece.bytes, to_host };
        // SAFETY: the caller vouches for it.
        unsafe { driver.queue(stream, &transfer) }
    })
}

/// Pieces of pinned memory, in one call if the driver has such a call.
///
/// # Safety
/// As for `Driver::queue`.
unsafe fn queue_together<D: Driver>(
    driver: &D,
    stream: &Stream,
    toward: Toward,
    pieces: &[Piece],
    prefers_overlap: bool,
) -> Result<()> {
    if pieces.len() == 1 || !driver.abilities().has_batch_call {
        // SAFETY: the caller vouches for the ranges.
        return unsafe { queue_each(driver, stream, toward, pieces) };
    }
    let [destinations, sources] =
        [0, 1].map(|end| pieces.iter().map(|piece| piece.ends(toward)[end]).collect());
    let sizes = pieces.iter().map(|piece| piece.bytes as usize).collect();
    let copies = Copies { destinations, sources, sizes, prefers_overlap };
    // SAFETY: as above.
    unsafe { driver.queue(stream, &Command::Batch(copies)) }
}
