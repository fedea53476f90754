//! What all the `Gpu`s of one context share.

mod device;
pub(super) mod pinned;

use std::sync::{Arc, Mutex, OnceLock, Weak};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaContext;
use device::DevicePool;
use pinned::PinnedPool;

use super::DeviceAttributes;
use crate::{
    driver::{Current, RawFunction, RawModule, callback},
    telemetry::Counters,
    util::lock,
};

/// The pools of one context: device memory for tensors, and pinned host memory for transfers.
///
/// Every [`Gpu`](crate::Gpu) of the context has the same pools, which take no memory until they are
/// used. They are cudakit's own, so the device's default pool, which cudarc uses, is left alone.
///
/// ```no_run
/// let gpu = cudakit::Gpu::open(0)?;
/// gpu.pools().set_device_retention(1 << 30)?;
/// gpu.pools().trim()?;
/// # Ok::<(), cudakit::Error>(())
/// ```
///
/// | | Device memory | Pinned host memory |
/// |---|---|---|
/// | Serves | tensors | staged and ranged copies, `PinnedBuffer` |
/// | Is | a stream-ordered pool of the driver | a cache of blocks, in four sizes for each power of two |
/// | Keeps idle, at most | [`device_retention`](Self::device_retention) | [`pinned_retention`](Self::pinned_retention) |
///
/// The limits are on idle bytes, however many are in use. All memory goes back when the context's last
/// `Gpu` and tensor are dropped. An allocation that runs out of memory trims its pool and tries once more,
/// before it fails with [`Error::OutOfMemory`](crate::Error::OutOfMemory).
///
/// A device without pools gets plain allocations, and dropping a tensor there waits for its last use. So
/// does a process that has too few addresses left to make a pool, as under `ulimit -v`.
#[derive(Debug)]
pub struct Pools {
    pub(crate) device: DevicePool,
    pinned: PinnedPool,
    /// The kernel that moves ranges to and from pinned blocks, unless the driver refused it.
    #[cfg_attr(not(feature = "transfers"), expect(dead_code))]
    pub(crate) scatter: OnceLock<Option<(RawModule, RawFunction)>>,
    pub(crate) attributes: Arc<DeviceAttributes>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) context: Arc<CudaContext>,
}

impl Pools {
    /// The pools of `context`, which are new unless something still holds them.
    pub(crate) fn of(context: &Arc<CudaContext>, attributes: &Arc<DeviceAttributes>) -> Arc<Self> {
        /// Pools hold their context, so the handle of live ones is not reused.
        static ALL: Mutex<Vec<(usize, Weak<Pools>)>> = Mutex::new(Vec::new());

        let (mut all, handle) = (lock(&ALL), context.cu_ctx().addr());
        all.retain(|(_, pools)| pools.strong_count() != 0);
        let mut ours = all.iter().filter(|(it, _)| *it == handle);
        if let Some(pools) = ours.find_map(|(_, pools)| pools.upgrade()) {
            return pools;
        }
        let counters = Arc::default();
        let pools = Arc::new(Self {
            device: DevicePool::new(attributes.total_memory(), Arc::clone(&counters)),
            pinned: PinnedPool::new(),
            scatter: OnceLock::new(),
            attributes: Arc::clone(attributes),
            counters,
            context: Arc::clone(context),
        });
        all.push((handle, Arc::downgrade(&pools)));
        pools
    }

    /// The most idle bytes that the device pool keeps: at first, an eighth of the device's memory.
    pub fn device_retention(&self) -> usize {
        self.device.retention()
    }

    /// Sets [`device_retention`](Self::device_retention). The driver gives back the excess when the
    /// host next waits for the device.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn set_device_retention(&self, bytes: usize) -> Result<(), DriverError> {
        (self.device).set_retention(&Current::enter(&self.context)?, bytes)
    }

    /// The bytes that the device pool has from the system, live or idle.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn device_reserved(&self) -> Result<usize, DriverError> {
        self.device.reserved(&Current::enter(&self.context)?)
    }

    /// The most idle bytes that the pinned pool keeps: at first, 256 MiB.
    pub fn pinned_retention(&self) -> usize {
        self.pinned.retention()
    }

    /// Sets [`pinned_retention`](Self::pinned_retention), and frees the excess.
    pub fn set_pinned_retention(&self, bytes: usize) {
        self.pinned.set_retention(bytes);
    }

    /// The bytes that the pinned pool keeps now.
    pub fn pinned_idle(&self) -> usize {
        self.pinned.idle()
    }

    /// Waits for the context's work, and gives all idle memory of both pools back to the system.
    ///
    /// While a capture is open on the device, it waits only for the default stream. Memory whose
    /// last use on another stream has not been waited for then stays.
    ///
    /// # Errors
    /// That work failed, or the driver refuses.
    pub fn trim(&self) -> Result<(), DriverError> {
        let stream = self.context.default_stream();
        let trimmed = Current::enter(&self.context).and_then(|it| self.device.trim(&it, &stream));
        // It comes second, since waiting for the context can bring blocks back.
        self.pinned.trim();
        trimmed
    }
}

impl Drop for Pools {
    fn drop(&mut self) {
        callback::keep_alive(&self.context);
    }
}
