//! Running on some of a device's multiprocessors.

use std::{
    ffi::c_void,
    sync::{Arc, Mutex},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::Gpu;
use crate::{
    driver::{
        Current, Owned, callback, capture::CU_STREAM_NON_BLOCKING, cudarc_error, green::*, reclaim,
        wait_before_free,
    },
    error::Error,
    types::Capability,
    util::lock,
};

/// A device's multiprocessors, in parts that share none. Feature: `control`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Split {
    /// The parts that were asked for.
    pub parts: Vec<GreenContext>,
    /// The multiprocessors that are left, if any are.
    pub rest: Option<GreenContext>,
}

/// Some of a device's multiprocessors, from [`Gpu::split`]. Feature: `control`.
///
/// It shares memory, modules and tensors with the `Gpu` that was split. Only launches on its own
/// streams are confined: not the replay of a graph, nor work on a stream that cudarc forks.
///
/// A stream of its own that nothing holds is destroyed only when a green context is next made, used for a
/// new stream or dropped.
#[derive(Debug, Clone)]
pub struct GreenContext {
    raw: Arc<Owned>,
    multiprocessors: u32,
    whole: Gpu,
}

/// A green context's stream that cudarc has borrowed, and whose end we therefore do not see.
struct BorrowedStream {
    /// Held here so that nobody can take the stream out of its `Arc`, and outlive the count.
    borrower: Option<Arc<CudaStream>>,
    stream: Owned,
    _context: Arc<Owned>,
    /// cudarc orders its slices among streams only while one that it made is alive.
    tracking: Arc<CudaStream>,
}

static BORROWED: Mutex<Vec<BorrowedStream>> = Mutex::new(Vec::new());

/// Destroys the streams that nothing refers to, and the green contexts that only they held.
fn sweep() {
    let is_over = |it: &mut BorrowedStream| {
        it.borrower = it.borrower.take().and_then(|it| Arc::try_unwrap(it).err());
        it.borrower.is_none()
    };
    let over = Vec::from_iter(lock(&BORROWED).extract_if(.., is_over));
    over.into_iter().for_each(BorrowedStream::end);
}

impl BorrowedStream {
    /// Waits for the stream's work, which its green context must outlive, and destroys it.
    fn end(self) {
        let context = Arc::clone(self.tracking.context());
        reclaim::release(&Arc::clone(&context), move |_| {
            // SAFETY: the stream is live.
            if !wait_before_free(|| unsafe { cuStreamSynchronize(self.stream.get()) }) {
                reclaim::park(&context, move |_| drop(self));
            }
        });
    }
}

impl Gpu {
    /// Splits the device into `parts` green contexts of at least `multiprocessors` each, and one of
    /// the rest. The driver rounds up: to a multiple of 8, on compute capability 9.0.
    /// Feature: `control`.
    ///
    /// ```no_run
    /// let gpu = cudakit::Gpu::open(0)?;
    /// let split = gpu.split(1, 16)?;
    /// let small = split.parts[0].gpu()?;
    /// // Kernels that are launched on `small` run on 16 multiprocessors.
    /// # Ok::<(), cudakit::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unsupported`], the device has too few multiprocessors, the context is not the
    /// primary one, or the driver refuses.
    #[doc(alias("cuGreenCtxCreate", "cuDevSmResourceSplitByCount"))]
    pub fn split(&self, parts: u32, multiprocessors: u32) -> Result<Split, Error> {
        self.require(Capability::GreenContexts)?;
        sweep();
        if !self.context().is_primary() {
            let reason = "only a primary context can be split; use `Gpu::open`";
            return Err(Error::invalid("the context", reason));
        }
        let all = self.attributes().multiprocessors();
        let refusal = || {
            let reason = format!("{all} multiprocessors do not make {parts} of {multiprocessors}");
            Error::invalid("the split", reason)
        };
        if !(1..=all).contains(&parts.saturating_mul(multiprocessors)) {
            return Err(refusal());
        }
        let _current = self.enter()?;
        let [mut whole, mut rest] = [Resource::default(); 2];
        let device = self.device().cu_device();
        // SAFETY: it writes one resource.
        unsafe { cuDeviceGetDevResource(device, &mut whole, CU_DEV_RESOURCE_TYPE_SM) }?;
        let (mut groups, mut count) = (vec![Resource::default(); parts as usize], parts);
        let first = groups.as_mut_ptr();
        // SAFETY: there is room for `count` groups, and for the rest.
        unsafe {
            cuDevSmResourceSplitByCount(first, &mut count, &whole, &mut rest, 0, multiprocessors)
        }?;
        if count < parts {
            return Err(refusal());
        }
        let make = |group| GreenContext::new(self, group);
        Ok(Split {
            parts: groups.into_iter().map(make).collect::<Result<_, _>>()?,
            rest: (rest.multiprocessors != 0)
                .then(|| make(rest))
                .transpose()?,
        })
    }
}

impl GreenContext {
    fn new(whole: &Gpu, mut group: Resource) -> Result<Self, DriverError> {
        let (device, mut description) = (whole.device().cu_device(), 0);
        // SAFETY: the driver made the resource, and the call writes one handle.
        unsafe { cuDevResourceGenerateDesc(&mut description, &mut group, 1) }?;
        // SAFETY: the description is of this device, and each stream holds its green context.
        let raw = unsafe {
            whole.create(cuGreenCtxDestroy, |raw| {
                cuGreenCtxCreate(raw, description, device, CU_GREEN_CTX_DEFAULT_STREAM)
            })
        }?;
        Ok(Self {
            raw: Arc::new(raw),
            multiprocessors: group.multiprocessors,
            whole: whole.clone(),
        })
    }

    /// The number of its multiprocessors. The attributes of its [`gpu`](Self::gpu) are those of the
    /// whole device.
    pub fn multiprocessors(&self) -> u32 {
        self.multiprocessors
    }

    /// A `Gpu` with a new stream, whose kernels run here.
    ///
    /// The stream may outlive this value. Once nothing refers to it, it is destroyed when any
    /// green context is next made, asked for a stream or dropped.
    ///
    /// It calls cudarc's `new_stream`, which waits for the whole context if it has no other stream.
    /// That makes an open [capture](Gpu::capture) fail.
    ///
    /// # Errors
    /// The driver refuses.
    pub fn gpu(&self) -> Result<Gpu, DriverError> {
        callback::forbid("cudarc's `new_stream`")?;
        sweep();
        let context = self.whole.context();
        let _current = Current::enter(context)?;
        let tracking = context.new_stream();
        let tracking = tracking.map_err(|it| cudarc_error("cuStreamCreate", it))?;
        // SAFETY: the green context is live, and the stream is dropped only when idle and
        // unborrowed.
        let stream = unsafe {
            self.whole.create(cuStreamDestroy_v2, |stream| {
                cuGreenCtxStreamCreate(stream, self.raw.get(), CU_STREAM_NON_BLOCKING, 0)
            })
        }?;
        // SAFETY: the list keeps the stream for as long as the result has a holder.
        let borrower = unsafe { context.wrap_borrowed_stream(stream.get() as _) };
        lock(&BORROWED).push(BorrowedStream {
            borrower: Some(Arc::clone(&borrower)),
            stream,
            _context: Arc::clone(&self.raw),
            tracking,
        });
        Gpu::from_stream(borrower)
    }

    /// The driver's `CUgreenCtx`, which is valid for as long as this or a clone is alive.
    pub fn cu_green_ctx(&self) -> *mut c_void {
        self.raw.get() as _
    }
}

impl Drop for GreenContext {
    fn drop(&mut self) {
        callback::outside(sweep);
    }
}
