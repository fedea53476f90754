//! What textures, surfaces and tensor maps have in common: memory that a launch uses through them.

use std::{ffi::c_void, sync::Arc};

use cudarc::driver::CudaStream;

use crate::{
    device::Gpu,
    driver::{Owned, callback},
    error::{Error, LaunchResult},
    launch::arg::Ready,
    memory::{Access, Allocation},
    stream::Target,
    tensor::Region,
};

/// A value for kernels, and the memory that it leads to.
#[derive(Debug)]
pub(super) struct Binding<V> {
    pub(super) value: V,
    /// The driver's object, if the value is the handle of one.
    object: Option<Owned<u64>>,
    memory: Arc<Allocation>,
}

/// Checks that `region` is of the context of `gpu`.
pub(super) fn check_context(gpu: &Gpu, region: Region) -> Result<(), Error> {
    let is_shared = region.allocation.order.shares_context(gpu.stream());
    is_shared.then_some(()).ok_or(Error::ForeignBuffer)
}

impl<V: Send + Sync + 'static> Binding<V> {
    pub(super) fn new(value: V, object: Option<Owned<u64>>, region: Region) -> Arc<Self> {
        region.allocation.order.bind();
        let memory = Arc::clone(region.allocation);
        Arc::new(Self {
            value,
            object,
            memory,
        })
    }

    pub(super) fn ready(&self, stream: &CudaStream) -> Ready {
        match self.memory.order.is_only_on(stream) {
            true => Ready::Bytes((&raw const self.value).cast()),
            false => Ready::No,
        }
    }

    pub(super) fn lend(
        self: &Arc<Self>,
        target: Target,
        access: Access,
        launch: &mut dyn FnMut(*const c_void) -> LaunchResult,
    ) -> LaunchResult {
        target.keep(|| Arc::clone(self));
        target.ordered(&self.memory, access, || {
            launch((&raw const self.value).cast())
        })
    }
}

impl<V> Drop for Binding<V> {
    fn drop(&mut self) {
        if let Some(object) = self.object.take() {
            let memory = Arc::clone(&self.memory);
            // Another thread may hold the list of uses while it waits for a callback.
            callback::outside(move || memory.order.snapshot().drop_after_uses((object, memory)));
        }
    }
}

/// Makes references to a type that wraps a [`Binding`] arguments for its value.
macro_rules! arguments {
    ($value:ty: $($type:ty => $access:ident),*) => {const _: () = {
        use std::ffi::c_void;

        use $crate::{error::LaunchResult, launch::arg::{Arg, Argument, Ready}, stream::Target, types::{ArgType, Names, Type}};

        $(
            impl Argument for $type {
                fn describe(&self) -> ArgType {
                    ArgType::Value(Type::of::<$value>())
                }

                fn ready(&mut self, stream: &cudarc::driver::CudaStream) -> Ready {
                    self.0.ready(stream)
                }

                fn lend(
                    &mut self,
                    target: Target,
                    launch: &mut dyn FnMut(*const c_void) -> LaunchResult,
                ) -> LaunchResult {
                    self.0.lend(target, $crate::memory::Access::$access, launch)
                }
            }
            impl<Q> Arg<Q> for $type {}
            impl Names<$value> for $type {}
        )*
    };};
}
pub(super) use arguments;
