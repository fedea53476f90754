//! cudarc's slices and views as arguments, ordered with cudarc's own work.

use std::{mem::ManuallyDrop, ptr, sync::Arc};

use cudakit_core::contract;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice,
    UnifiedSlice, UnifiedView, UnifiedViewMut,
};

use super::{Arg, Buffer, BufferMut, Extent, Pointer, Ptr, PtrMut, pointer_argument, sealed};
use crate::{
    driver::cudarc_error,
    error::{KernelErrorKind, LaunchResult},
    stream::{DirectQueue, Target},
    types::{ArgType, Pointee, Type},
};

macro_rules! buffers {
    (
        $access:ident by $method:ident as $markers:tt, ready if ($is_ready:expr),
        then $finish:ident:
        $($type:ty),* $(,)?
    ) => {$(
        impl<E: 'static> Pointer for $type {
            fn describe_pointer(&self) -> ArgType {
                ArgType::$access(Type::of::<E>())
            }

            #[inline]
            fn measure(&self, with_address: bool) -> contract::Buffer {
                // cudarc tells an address only for a use. The guard must not record that as the last read.
                let address = match with_address {
                    true => ManuallyDrop::new(self.device_ptr(self.stream())).0,
                    false => 0,
                };
                contract::Buffer::Measured { len: self.len(), address }
            }

            #[inline]
            fn ready_address(&mut self, stream: &CudaStream) -> Option<u64> {
                let is_ready: fn(&CudaStream, &CudaStream) -> bool = $is_ready;
                is_ready(self.stream(), stream).then(|| {
                    // The guard would find nothing to record.
                    ManuallyDrop::new(self.$method(stream)).0
                })
            }

            fn lend_address(
                &mut self,
                target: Target,
                launch: impl FnOnce(u64) -> LaunchResult,
            ) -> LaunchResult {
                // The types of any other launcher rule this out, but a generic one's cannot.
                if target.is_recording() {
                    return Err(KernelErrorKind::BorrowedInGraph.into());
                }
                let stream = target.stream();
                let join = StreamJoin::begin(self.stream(), stream)?;
                // cudarc waits for the buffer's events here, and records one when the guard drops.
                let (address, guard) = self.$method(stream);
                launch(address)?;
                $finish(guard);
                join.map_or(Ok(()), |join| join.end(stream))
            }
        }

        impl<E: 'static> Extent for $type {
            fn elements(&self) -> usize {
                self.len()
            }
        }
        pointer_argument!([E: 'static] $type);
        impl<E: 'static, Q: DirectQueue> Arg<Q> for $type {}
        buffers!(@mark $markers $type);
    )*};
    (@mark [$($pointer:ident $buffer:ident),*] $type:ty) => {$(
        sealed!([T: Pointee<E>, E: 'static, Q: DirectQueue] $pointer<T, Q> for $type);
        sealed!([E: 'static, Q: DirectQueue] $buffer<E, Q> for $type);
    )*};
}

buffers! {
    Shared by device_ptr as [Ptr Buffer], ready if (is_alone), then drop:
    &CudaSlice<E>, &CudaView<'_, E>, &CudaViewMut<'_, E>, CudaView<'_, E>,
}
buffers! {
    Exclusive by device_ptr_mut as [Ptr Buffer, PtrMut BufferMut], ready if (is_alone), then drop:
    &mut CudaSlice<E>, &mut CudaViewMut<'_, E>, CudaViewMut<'_, E>,
}
// The host waits for unified memory's event, so it is recorded even with one stream.
buffers! {
    Shared by device_ptr as [Ptr Buffer], ready if (|_, _| false), then record:
    &UnifiedSlice<E>, &UnifiedView<'_, E>, &UnifiedViewMut<'_, E>, UnifiedView<'_, E>,
}
buffers! {
    Exclusive by device_ptr_mut as [Ptr Buffer, PtrMut BufferMut], ready if (|_, _| false), then record:
    &mut UnifiedSlice<E>, &mut UnifiedViewMut<'_, E>, UnifiedViewMut<'_, E>,
}

/// Records the guard's event, which dropping it does only while cudarc has several streams.
fn record(mut guard: cudarc::driver::SyncOnDrop) {
    if let cudarc::driver::SyncOnDrop::Record(target) = &mut guard
        && let Some((event, stream)) = target.take()
    {
        stream.context().record_err(event.record(stream));
    }
}

/// Whether a buffer of the stream `home` is used on that stream, with no events to keep up.
#[inline]
fn is_alone(home: &CudaStream, stream: &CudaStream) -> bool {
    let context = stream.context();
    home.cu_stream() == stream.cu_stream()
        && Arc::ptr_eq(home.context(), context)
        && !context.is_managing_stream_synchronization()
}

/// A buffer's use on another stream than its own, where cudarc's events do not order the two.
///
/// cudarc uses events only while a stream that it created is alive, and it counts those for each
/// `CudaContext` value. That misses borrowed and per-thread streams, and two values for one
/// context. There, each stream waits for the other instead.
struct StreamJoin(Arc<CudaStream>);

impl StreamJoin {
    #[inline]
    fn begin(
        home: &Arc<CudaStream>,
        stream: &CudaStream,
    ) -> Result<Option<Self>, Box<KernelErrorKind>> {
        if ptr::eq(&**home, stream) {
            return Ok(None);
        }
        let contexts = [home.context(), stream.context()];
        if contexts[0].cu_ctx() != contexts[1].cu_ctx() {
            return Err(Box::new(KernelErrorKind::ForeignBuffer));
        }
        let is_ordered = home.cu_stream() == stream.cu_stream()
            || contexts.iter().all(|it| it.is_in_multi_stream_mode())
            // Whoever turned tracking off has promised to order the streams.
            || contexts.iter().any(|it| !it.is_event_tracking());
        if is_ordered {
            return Ok(None);
        }
        Self::join(stream, home)?;
        Ok(Some(Self(Arc::clone(home))))
    }

    fn end(self, stream: &CudaStream) -> LaunchResult {
        Self::join(&self.0, stream)
    }

    fn join(waiter: &CudaStream, other: &CudaStream) -> LaunchResult {
        let joined = waiter.join(other);
        Ok(joined.map_err(|error| cudarc_error("cuStreamWaitEvent", error))?)
    }
}
