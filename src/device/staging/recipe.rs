//! The choices that one staged copy is made with.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::Allowance;
use crate::base::units::{KIB, MIB};
use crate::device::HostMemory;

/// Each thread copies chunks between the caller's memory and a ring of pinned buffers, while the GPU
/// transfers the chunks before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Staging {
    /// For one direction, with the caller's own.
    pub threads: u32,
    pub chunk_bytes: u64,
    /// The chunks in each thread's ring.
    pub depth: u32,
    pub host_copy: HostCopy,
    pub pages: Pages,
}

/// What copies a chunk on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[derive(Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum HostCopy {
    /// The C library's.
    Memcpy,
    /// A generated kernel with non-temporal stores.
    Streaming,
    /// The same, on four pages at a time and with prefetches.
    Interleaved,
}

/// How pages that are not yet mapped come to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[derive(Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Pages {
    /// By a fault, when each is first touched.
    OnTouch,
    /// By one system call for each chunk.
    Populated,
    /// The same, after asking for huge pages in the destination.
    Huge,
}

impl Staging {
    /// The driver's two calls for a chunk take about as long as copying this much.
    pub const LEAST_CHUNK: u64 = 64 * KIB;

    /// Waking a thread takes about as long as copying this much.
    pub const LEAST_SHARE: u64 = 256 * KIB;

    const MOST_CHUNK: u64 = 64 * MIB;
    const MOST_DEPTH: u32 = 8;

    /// What needs no tuning. On hosts of H100s, 12 threads with two chunks of 4 MiB came nearest to
    /// pinned memory at 256 MiB, while more than 4 threads lost at 4 MiB. Non-temporal stores won
    /// every upload, but not in fresh pages, which the system has just cleared and so are in the cache.
    pub fn built_in(memory: HostMemory, bytes: u64) -> Staging {
        let (threads, chunk_bytes) = match bytes / MIB {
            ..4 => (4, 256 * KIB),
            4..16 => (4, 512 * KIB),
            16..64 => (8, MIB),
            64..192 => (12, 2 * MIB),
            _ => (12, 4 * MIB),
        };
        let (host_copy, pages) = match memory {
            HostMemory::Fresh => (HostCopy::Memcpy, Pages::Huge),
            HostMemory::MappedFile => (HostCopy::Interleaved, Pages::Populated),
            _ => (HostCopy::Interleaved, Pages::OnTouch),
        };
        Staging { threads, chunk_bytes, depth: 2, host_copy, pages }
    }

    pub fn pinned_bytes(self) -> u64 {
        u64::from(self.threads * self.depth) * self.chunk_bytes
    }

    /// Cut down to what a copy of this size can use and the process may have. `None` if it may not
    /// pin enough for one thread. Any values will do, since they can come from a saved report.
    pub fn fitted(self, bytes: u64, allowance: Allowance) -> Option<Staging> {
        let useful = (bytes / Staging::LEAST_SHARE).min(allowance.threads.into()) as u32;
        let (threads, depth) =
            (self.threads.min(useful).max(1), self.depth.clamp(2, Staging::MOST_DEPTH));
        let share = bytes.div_ceil((threads * depth).into());
        let chunk = self.chunk_bytes.min(share).clamp(Staging::LEAST_CHUNK, Staging::MOST_CHUNK);
        let mut fitted = Staging { threads, depth, chunk_bytes: chunk.next_power_of_two(), ..self };
        while fitted.pinned_bytes() > allowance.pinned_bytes {
            match fitted {
                Staging { depth: 3.., .. } => fitted.depth -= 1,
                Staging { threads: 2.., chunk_bytes: ..=Staging::LEAST_SHARE, .. } => {
                    fitted.threads -= 1;
                }
                Staging { chunk_bytes: ..=Staging::LEAST_CHUNK, .. } => return None,
                _ => fitted.chunk_bytes /= 2,
            }
        }
        Some(fitted)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::units::GIB;

    fn fitted(bytes: u64, threads: u32, pinned_bytes: u64) -> Option<(u32, u64)> {
        let allowance = Allowance { node: None, threads, pinned_bytes };
        let fitted = Staging::built_in(HostMemory::Pageable, GIB).fitted(bytes, allowance)?;
        Some((fitted.threads, fitted.chunk_bytes / KIB))
    }

    #[test]
    fn threads_and_chunks_shrink_with_the_copy_and_with_the_limits() {
        assert_eq!(fitted(GIB, 32, u64::MAX), Some((12, 4096)));
        assert_eq!(fitted(MIB, 32, u64::MAX), Some((4, 128)));
        assert_eq!(fitted(1, 32, u64::MAX), Some((1, 64)));
        assert_eq!(fitted(GIB, 2, u64::MAX), Some((2, 4096)));
        assert_eq!(fitted(GIB, 32, 32 * MIB), Some((12, 1024)));
        assert_eq!(fitted(GIB, 32, 2 * MIB), Some((4, 256)));
        assert_eq!(fitted(GIB, 32, 100 * KIB), None);
    }

    proptest! {
        #[test]
        fn any_saved_values_fit_the_allowance(
            (threads, chunk_bytes, depth, bytes) in any::<(u32, u64, u32, u64)>(),
            most_threads in 1..=Allowance::MOST_THREADS,
            pinned_bytes in 128 * KIB..GIB,
        ) {
            let saved = Staging { threads, chunk_bytes, depth, ..Staging::built_in(HostMemory::Fresh, 1) };
            let allowance = Allowance { node: None, threads: most_threads, pinned_bytes };
            let fitted = saved.fitted(bytes, allowance).unwrap();
            prop_assert!((1..=most_threads).contains(&fitted.threads) && fitted.depth >= 2);
            prop_assert!(fitted.pinned_bytes() <= pinned_bytes && fitted.chunk_bytes.is_power_of_two());
        }
    }
}
