//! The arguments of a host call, with their types known only at run time.

use std::{any::TypeId, ffi::c_void, mem::MaybeUninit, ops::Range, slice};

use cudarc::driver::CudaStream;

use crate::{
    device::Gpu,
    error::{Error, LaunchResult},
    launch::{
        Kernel, Launch,
        arg::{ArgList, Argument, Frame, Ready},
    },
    stream::{Queue, Target},
    tensor::DeviceTensor,
    types::{ArgType, NamedType, Value},
};

pub(super) enum Operand<'a> {
    Value(Box<dyn Scalar>),
    Buffer(HostBuffer<'a>),
}

/// An argument that is passed by value.
pub(super) trait Scalar: Argument {
    /// Its bytes, if its type is known to have no padding.
    fn bytes(&self) -> Option<&[u8]>;
}

impl<T: Value> Scalar for T {
    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: each byte of a number or a vector of numbers is initialised.
        let bytes = || unsafe { slice::from_raw_parts((&raw const *self).cast(), size_of::<T>()) };
        let is_number = NamedType::numbers().any(|it| it.matches(TypeId::of::<T>()));
        is_number.then(bytes)
    }
}

/// A buffer that is on the device for the length of the call.
pub(super) struct HostBuffer<'a> {
    pub(super) given: ArgType,
    pub(super) size: usize,
    pub(super) start: Start<'a>,
    /// The bytes that are read back, within `size`.
    pub(super) ranges: Vec<Range<usize>>,
    /// Where each range goes.
    pub(super) slices: Vec<&'a mut [MaybeUninit<u8>]>,
}

/// What a buffer holds when the kernel starts.
pub(super) enum Start<'a> {
    Zeros,
    Bytes(&'a [MaybeUninit<u8>]),
    /// What its only slice holds.
    InPlace,
}

impl HostBuffer<'_> {
    /// What is uploaded, unless it starts as zeros.
    pub(super) fn content(&self) -> Option<&[MaybeUninit<u8>]> {
        match self.start {
            Start::Zeros => None,
            Start::Bytes(bytes) => Some(bytes),
            Start::InPlace => Some(self.slices[0]),
        }
    }

    /// Device memory for it, which must be filled before it is read.
    pub(super) fn allocate(&self, gpu: &Gpu) -> Result<DeviceTensor<u8>, Error> {
        // SAFETY: each caller enqueues an upload or a fill of all of it first.
        unsafe { DeviceTensor::uninit(gpu, [self.size]) }
    }
}

pub(super) fn buffers<'s, 'a>(
    operands: &'s mut [Operand<'a>],
) -> impl Iterator<Item = &'s mut HostBuffer<'a>> {
    operands.iter_mut().filter_map(|operand| match operand {
        Operand::Buffer(buffer) => Some(buffer),
        Operand::Value(_) => None,
    })
}

/// Launches `kernel` with `operands`, whose buffers are in `tensors`.
///
/// # Safety
/// As for [`Kernel::launch`].
pub(super) unsafe fn launch(
    kernel: &Kernel,
    queue: &impl Queue,
    launch: Launch,
    operands: &mut [Operand],
    tensors: &mut [DeviceTensor<u8>],
) -> Result<(), Error> {
    let pairs = buffers(operands).zip(tensors);
    let mut typed = Vec::from_iter(pairs.map(|(buffer, tensor)| Typed(buffer.given, tensor)));
    let mut typed = typed.iter_mut();
    let args = operands.iter_mut().flat_map(|operand| match operand {
        Operand::Value(value) => Some(&mut **value as &mut dyn Argument),
        Operand::Buffer(_) => typed.next().map(|it| it as &mut dyn Argument),
    });
    // SAFETY: the caller meets its conditions.
    Ok(unsafe { kernel.launch(queue, launch, Untyped(args.collect())) }?)
}

/// A tensor of bytes, with the type of what it holds.
struct Typed<'a>(ArgType, &'a mut DeviceTensor<u8>);

impl Argument for Typed<'_> {
    fn describe(&self) -> ArgType {
        self.0
    }

    fn ready(&mut self, stream: &CudaStream) -> Ready {
        self.1.ready(stream)
    }

    fn lend(
        &mut self,
        target: Target,
        launch: &mut dyn FnMut(*const c_void) -> LaunchResult,
    ) -> LaunchResult {
        self.1.lend(target, launch)
    }
}

/// Values and tensors, which any queue takes.
struct Untyped<'a>(Vec<&'a mut dyn Argument>);

impl<Q> ArgList<Q> for Untyped<'_> {
    fn with_frame<R>(&mut self, launch: impl FnOnce(&mut Frame) -> R) -> R {
        Frame::on_heap(std::mem::take(&mut self.0), launch)
    }
}
