//! Planning and launching the kernels in one of the caller's contexts.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::advice::Advice;
use super::array::PerAxis;
use super::refusal::Refusal;
use super::task::{Indexed, Strided};
use crate::base::sync::lock;
use crate::device::gpu::{Command, Geometry, Memory, Stager, Stream, Visitor};
use crate::device::{Error, HostMemory, Result};
use crate::kernel::Variant;
use crate::kernel::strided::{ALIGNMENT, Addresses, Axis, Indices, Launch, Plan, Planner, Span};

/// A model has some hundreds of shapes. One whose shapes never repeat must not fill the memory.
const MOST_PLANS: usize = 4096;

/// A cache line, of which the first word is used.
const FLAG_BYTES: u64 = 64;

/// All that a plan depends on.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    element: u32,
    axes: PerAxis<Axis>,
    misalignments: [u8; 2],
    rows: Option<(Axis, Indices)>,
}

/// A plan whose kernels are loaded.
type Loaded<F> = Arc<[(F, Launch)]>;

/// What is left to do for a copy, none of which can be refused.
pub struct Ready<F> {
    launches: Loaded<F>,
    at: Addresses,
}

struct Plans<F> {
    loaded: FxHashMap<Key, Loaded<F>>,
    advice: Arc<Advice>,
}

struct Loader<D: Visitor> {
    functions: FxHashMap<Variant, D::Function>,
    driver: D,
}

/// Its context must be current at each call, and when it is dropped.
pub struct Launcher<D: Visitor> {
    pub driver: D,
    pub stager: Stager<D>,
    /// Where copies between the host and the GPU change their layout.
    pub scratch: Mutex<Option<(Memory, u64)>>,
    name: String,
    planner: Planner,
    plans: Mutex<Plans<D::Function>>,
    /// A pinned word that a kernel sets on an index out of range.
    flag: OnceLock<Memory>,
    /// Last, since its driver may be what keeps the context alive.
    loader: Mutex<Loader<D>>,
}

// SAFETY: both vendors' handles may be used from any thread on which their context is current, and
// all that changes is behind a lock.
unsafe impl<D: Visitor> Send for Launcher<D> {}
// SAFETY: as above.
unsafe impl<D: Visitor> Sync for Launcher<D> {}

impl<D: Visitor> Launcher<D> {
    pub fn new(visit: &D::Visit, advice: &[Arc<Advice>]) -> Result<Launcher<D>> {
        let (driver, gpu) = D::join(visit)?;
        let launcher = Launcher {
            // SAFETY: the loader's driver is dropped last, with its context current.
            driver: unsafe { driver.twin() },
            // SAFETY: as above.
            stager: unsafe { Stager::new(&driver, gpu.pci_address.as_deref()) },
            scratch: Mutex::default(),
            name: gpu.name,
            planner: driver.limits().target.planner(gpu.multiprocessors),
            plans: Mutex::new(Plans { loaded: FxHashMap::default(), advice: Arc::default() }),
            flag: OnceLock::new(),
            loader: Mutex::new(Loader { functions: FxHashMap::default(), driver }),
        };
        advice.iter().for_each(|advice| launcher.follow(advice));
        Ok(launcher)
    }

    /// Ignores what was measured on another model of GPU.
    pub fn follow(&self, advice: &Advice) {
        if advice.gpu == self.name {
            let mut plans = lock(&self.plans);
            *plans =
                Plans { loaded: FxHashMap::default(), advice: plans.advice.and(advice).into() };
        }
    }

    pub fn advice(&self) -> Arc<Advice> {
        lock(&self.plans).advice.clone()
    }

    fn load(&self, plan: Plan) -> Result<Loaded<D::Function>> {
        let Loader { functions, driver } = &mut *lock(&self.loader);
        let mut function = |variant: Variant| {
            if let Some(&function) = functions.get(&variant) {
                return Ok(function);
            }
            let target = driver.limits().target;
            let missing = || Error::Failed(format!("there is no kernel {variant} for {target}"));
            let kernel = target.kernel(variant).ok_or_else(missing)?;
            let function = self.driver.beside_capture(|| driver.load(&kernel.assembly))?;
            functions.insert(variant, function);
            Ok::<_, Error>(function)
        };
        plan.launches.into_iter().map(|launch| Ok((function(launch.kernel)?, launch))).collect()
    }

    fn planned(
        &self,
        copy: Strided,
        rows: Option<(Axis, Indices)>,
    ) -> Result<Ready<D::Function>, Refusal> {
        let Strided { element, dst, src, .. } = copy;
        let at = Addresses { dst, src, ..Addresses::default() };
        let misalignments = [dst, src].map(|address| (address % ALIGNMENT) as u8);
        let key = Key { element, axes: copy.axes, misalignments, rows };
        if let Some(launches) = lock(&self.plans).loaded.get(&key) {
            return Ok(Ready { launches: launches.clone(), at });
        }
        let launches = self.load(match rows {
            Some((rows, indices)) => self.planner.rows(element, rows, &key.axes, indices, dst, src),
            None => {
                let planner = self.advice().planner_for(self.planner, element, &key.axes);
                planner.copy(element, &key.axes, dst, src)
            }
        }?)?;
        let loaded = &mut lock(&self.plans).loaded;
        if loaded.len() >= MOST_PLANS {
            loaded.clear();
        }
        loaded.insert(key, launches.clone());
        Ok(Ready { launches, at })
    }

    pub fn plan_copy(&self, copy: Strided) -> Result<Ready<D::Function>, Refusal> {
        self.planned(copy, None)
    }

    pub fn plan_list(&self, spans: &[Span]) -> Result<Ready<D::Function>> {
        Ok(Ready { launches: self.load(self.planner.list(spans))?, at: Addresses::default() })
    }

    pub fn plan_rows(&self, task: Indexed) -> Result<Ready<D::Function>, Refusal> {
        let ready = self.planned(task.row, Some((task.rows, task.indices)))?;
        let at = Addresses { indices: task.indices_at, flag: self.flag()?.on_device, ..ready.at };
        Ok(Ready { at, ..ready })
    }

    fn flag(&self) -> Result<&Memory> {
        if let Some(flag) = self.flag.get() {
            return Ok(flag);
        }
        self.driver.beside_capture(|| {
            let flag = self.driver.allocate(FLAG_BYTES, Some(HostMemory::Pinned))?;
            word_in(&flag).store(0, Ordering::SeqCst);
            Ok(self.flag.get_or_init(|| flag))
        })
    }

    /// Whether a kernel has met an index out of range since this was last asked. It does not wait.
    pub fn take_bad_index(&self) -> bool {
        let word = self.flag.get().map(word_in).filter(|word| word.load(Ordering::Relaxed) != 0);
        word.is_some_and(|word| word.swap(0, Ordering::SeqCst) != 0)
    }

    /// # Safety
    /// The stream is of this context, and the arrays stay allocated until the copy has run.
    pub unsafe fn launch(&self, stream: &Stream, ready: &Ready<D::Function>) -> Result<()> {
        ready.launches.iter().try_for_each(|&(function, ref launch)| {
            let Launch { blocks, threads, shared, .. } = *launch;
            let at = Geometry { blocks, threads, shared, overlapped: false };
            let command = Command::Launch { function, at, arguments: launch.arguments(ready.at) };
            // SAFETY: the planner made the arguments for this kernel, and the caller vouches for
            // the rest.
            unsafe { self.driver.queue(stream, &command) }
        })
    }
}

fn word_in(flag: &Memory) -> &AtomicU32 {
    // SAFETY: the pinned memory is aligned and lives as long as `flag`, and the host uses it only
    // through this.
    unsafe { AtomicU32::from_ptr(flag.on_host as *mut u32) }
}
