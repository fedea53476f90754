//! The handles of cuBLAS, cuBLASLt and cuDNN, each used by one caller at a time.

use std::{
    cell::UnsafeCell,
    mem,
    panic::RefUnwindSafe,
    ptr,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use super::{
    api::{cublas::bindings as cublas, cublaslt::bindings as lt, cudnn::bindings as cudnn},
    load::Opaque,
};
use crate::{
    device::Gpu,
    driver::{Current, callback, reclaim},
    error::{Error, LibraryError},
    stream::Target,
    util::lock,
};

/// A library that works through handles.
pub(super) trait HandleApi: Clone + Send + Sync + 'static {
    /// Writes a new handle for the current context.
    const CREATE: Create<Self>;
    const DESTROY: Destroy<Self>;
}

pub(super) type Create<A> = unsafe fn(&A, *mut Opaque) -> Result<(), LibraryError>;
pub(super) type Destroy<A> = unsafe fn(&A, Opaque) -> Result<(), LibraryError>;

impl HandleApi for cublas::Api {
    const CREATE: Create<Self> = Self::cublasCreate_v2;
    const DESTROY: Destroy<Self> = Self::cublasDestroy_v2;
}

impl HandleApi for lt::Api {
    const CREATE: Create<Self> = Self::cublasLtCreate;
    const DESTROY: Destroy<Self> = Self::cublasLtDestroy;
}

impl HandleApi for cudnn::Api {
    const CREATE: Create<Self> = Self::cudnnCreate;
    const DESTROY: Destroy<Self> = Self::cudnnDestroy;
}

/// A handle, and those of its settings that are known, so that a call need not set them again.
#[derive(Debug, Clone, Copy)]
pub(super) struct Handle {
    pub(super) raw: Opaque,
    pub(super) stream: Option<Opaque>,
    /// cuBLAS's math mode. While it is known, the modes that cudakit never varies have their defaults.
    pub(super) math: Option<u32>,
}

// SAFETY: each library lets a handle move between threads, and the stream is only compared.
unsafe impl Send for Handle {}

impl Handle {
    /// The place of a handle that is yet to be made.
    const UNMADE: Self = Self {
        raw: ptr::null_mut(),
        stream: None,
        math: None,
    };
}

/// The handles of one library in one context.
///
/// A caller takes one out and puts it back, and a new one is made when none is idle. So threads do
/// not wait for each other, and a handle that is lent out, or leaked, blocks nothing.
#[derive(Debug)]
pub(super) struct Handles<A: HandleApi> {
    pub(super) api: A,
    pub(super) gpu: Gpu,
    /// The one that a lone caller gets. It costs one atomic exchange, where a lock would cost four,
    /// and that shows beside a small product.
    first: UnsafeCell<Handle>,
    first_is_taken: AtomicBool,
    others: Mutex<Vec<Handle>>,
}

// SAFETY: only whoever has set `first_is_taken` touches `first`, and the other fields are `Sync`.
unsafe impl<A: HandleApi> Sync for Handles<A> {}
// A guard puts its handle back while unwinding, and a setting counts as known only once it is set.
impl<A: HandleApi> RefUnwindSafe for Handles<A> {}

impl<A: HandleApi> Handles<A> {
    pub(super) fn new(api: A, gpu: &Gpu) -> Self {
        Self {
            api,
            gpu: gpu.clone(),
            first: UnsafeCell::new(Handle::UNMADE),
            first_is_taken: AtomicBool::new(false),
            others: Mutex::default(),
        }
    }

    /// A handle for work on `target`, with the context current.
    #[inline]
    pub(super) fn take(&self, target: Target<'_>) -> Result<HandleGuard<'_, A>, Error> {
        let context = self.gpu.context();
        if target.stream().context().cu_ctx() != context.cu_ctx() {
            return Err(Error::ForeignStream);
        }
        let current = Current::enter(context)?;
        let is_first = !self.first_is_taken.swap(true, Ordering::Acquire);
        let handle = if is_first {
            // SAFETY: we have just set the flag.
            unsafe { *self.first.get() }
        } else {
            self.take_other()
        };
        let mut guard = HandleGuard {
            home: self,
            handle,
            is_first,
            current,
        };
        if handle.raw.is_null() {
            // A library loads its kernels when it makes a handle.
            callback::forbid("the creation of a cuBLAS or cuDNN handle")?;
            let mut raw = ptr::null_mut();
            // SAFETY: the context is current, and the call writes one handle.
            unsafe { A::CREATE(&self.api, &mut raw) }?;
            guard.handle.raw = raw;
        }
        Ok(guard)
    }

    #[cold]
    fn take_other(&self) -> Handle {
        lock(&self.others).pop().unwrap_or(Handle::UNMADE)
    }

    #[cold]
    fn return_other(&self, handle: Handle) {
        lock(&self.others).push(handle);
    }
}

impl<A: HandleApi> Drop for Handles<A> {
    fn drop(&mut self) {
        let mut handles = mem::take(&mut *lock(&self.others));
        handles.push(*self.first.get_mut());
        handles.retain(|it| !it.raw.is_null());
        if handles.is_empty() {
            return;
        }
        let api = self.api.clone();
        // A handle owns device memory, which work in flight may be using.
        reclaim::unload(self.gpu.context(), true, move |_| {
            for handle in handles {
                // SAFETY: each guard borrowed `self`, so none is in use.
                let _ = unsafe { A::DESTROY(&api, handle.raw) };
            }
        });
    }
}

/// A handle that is taken out. Dropping it puts the handle back.
#[derive(Debug)]
pub(super) struct HandleGuard<'a, A: HandleApi> {
    home: &'a Handles<A>,
    pub(super) handle: Handle,
    is_first: bool,
    pub(super) current: Current<'a>,
}

impl<'a, A: HandleApi> HandleGuard<'a, A> {
    #[inline]
    pub(super) fn api(&self) -> &'a A {
        &self.home.api
    }

    /// Whether the handle is known to enqueue on `target`.
    #[inline]
    pub(super) fn has_stream(&self, target: Target<'_>) -> bool {
        self.handle.stream == Some(target.stream().cu_stream().cast()) && !target.is_recording()
    }

    /// Calls `set` with the handle and the stream of `target`, unless the handle has that stream.
    #[inline]
    pub(super) fn set_stream(
        &mut self,
        target: Target<'_>,
        set: impl FnOnce(Opaque, Opaque) -> Result<(), LibraryError>,
    ) -> Result<(), LibraryError> {
        if !self.has_stream(target) {
            let stream = target.stream().cu_stream().cast();
            self.handle.stream = None;
            set(self.handle.raw, stream)?;
            // A recording's stream ends with it, and another may get its address.
            self.handle.stream = (!target.is_recording()).then_some(stream);
        }
        Ok(())
    }
}

impl<A: HandleApi> Drop for HandleGuard<'_, A> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_first {
            return self.home.return_other(self.handle);
        }
        // SAFETY: the flag that this guard set is still set.
        unsafe { *self.home.first.get() = self.handle };
        self.home.first_is_taken.store(false, Ordering::Release);
    }
}
