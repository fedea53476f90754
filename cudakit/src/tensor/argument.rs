//! Tensors and views as arguments, of our launchers and of cudarc's calls.

use std::sync::Arc;

use cudakit_core::contract;
use cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};

use super::{DeviceTensor, TensorView, TensorViewMut, region::Use};
use crate::{
    error::LaunchResult,
    launch::arg::{Arg, Buffer, BufferMut, Extent, Pointer, Ptr, PtrMut, pointer_argument, sealed},
    memory::Access,
    stream::Target,
    types::{ArgType, Pointee, Type},
};

impl Pointer for Use<'_> {
    fn describe_pointer(&self) -> ArgType {
        self.describe::<u8>()
    }

    #[inline]
    fn ready_address(&mut self, stream: &CudaStream) -> Option<u64> {
        let order = &self.0.allocation.order;
        order.is_only_on(stream).then_some(self.0.address)
    }

    fn lend_address(
        &mut self,
        target: Target,
        launch: impl FnOnce(u64) -> LaunchResult,
    ) -> LaunchResult {
        target.ordered(self.0.allocation, self.1, || launch(self.0.address))
    }
}

impl Use<'_> {
    pub(super) fn describe<E: 'static>(self) -> ArgType {
        match self.1 {
            Access::Read => ArgType::Shared(Type::of::<E>()),
            Access::Write => ArgType::Exclusive(Type::of::<E>()),
        }
    }

    /// cudarc's guard can only wait on the host, so that is left for a stream that we cannot keep.
    fn for_cudarc(self, stream: &CudaStream) -> (u64, SyncOnDrop<'_>) {
        let allocation = self.0.allocation;
        let order = &allocation.order;
        let is_noted =
            order.is_only_on(stream) || order.begin_open_ended(&allocation.home, stream, self.1);
        let guard = SyncOnDrop::Sync((!is_noted).then_some(stream));
        (self.0.address, guard)
    }
}

/// Makes a type that has a method `region` an argument for a pointer to its elements `E`.
macro_rules! pointer {
    ($access:ident as [$($marker:ident),*]: $type:ty $(, with $method:item)?) => {
        impl<E: 'static> Pointer for $type {
            $($method)?

            fn describe_pointer(&self) -> ArgType {
                Use(self.region(), Access::$access).describe::<E>()
            }

            #[inline]
            fn ready_address(&mut self, stream: &CudaStream) -> Option<u64> {
                Use(self.region(), Access::$access).ready_address(stream)
            }

            fn lend_address(&mut self, on: Target, launch: impl FnOnce(u64) -> LaunchResult) -> LaunchResult {
                Use(self.region(), Access::$access).lend_address(on, launch)
            }
        }
        pointer_argument!([E: 'static] $type);
        impl<E: 'static, Q> Arg<Q> for $type {}
        $(sealed!([T: Pointee<E>, E: 'static, Q] $marker<T, Q> for $type);)*
    };
}

macro_rules! buffers {
    ($access:ident as $pointers:tt $buffers:tt: $($type:ty),*) => {$(
        pointer!($access as $pointers: $type, with
            #[inline(always)]
            fn measure(&self, _: bool) -> contract::Buffer {
                contract::Buffer::Measured { len: self.elements(), address: self.region().address }
            }
        );
        impl<E: 'static> Extent for $type {
            fn elements(&self) -> usize {
                self.shape.len()
            }
        }
        buffers!(@mark $buffers $type);
    )*};
    (@mark [$($buffer:ident),*] $type:ty) => {
        $(sealed!([E: 'static, Q] $buffer<E, Q> for $type);)*
    };
}
buffers! {
    Read as [Ptr] [Buffer]:
    &DeviceTensor<E>, &TensorView<'_, E>, &TensorViewMut<'_, E>, TensorView<'_, E>
}
buffers! {
    Write as [Ptr, PtrMut] [Buffer, BufferMut]:
    &mut DeviceTensor<E>, &mut TensorViewMut<'_, E>, TensorViewMut<'_, E>
}

macro_rules! cudarc_reads {
    ($($type:ty),*) => {$(
        impl<T> DeviceSlice<T> for $type {
            fn len(&self) -> usize {
                self.shape.len()
            }

            fn stream(&self) -> &Arc<CudaStream> {
                &self.region().allocation.home
            }
        }

        impl<T> DevicePtr<T> for $type {
            fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                Use(self.region(), Access::Read).for_cudarc(stream)
            }
        }
    )*};
}
cudarc_reads!(DeviceTensor<T>, TensorView<'_, T>, TensorViewMut<'_, T>);

macro_rules! cudarc_writes {
    ($($type:ty),*) => {$(
        impl<T> DevicePtrMut<T> for $type {
            fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
                Use(self.region(), Access::Write).for_cudarc(stream)
            }
        }
    )*};
}
cudarc_writes!(DeviceTensor<T>, TensorViewMut<'_, T>);
