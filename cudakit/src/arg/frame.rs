//! One launch's arguments, turned into the array of pointers that the driver takes.

use std::{ffi::c_void, ptr};

use cudakit_core::probe::DriverError;
use cudarc::driver::CudaStream;

use super::{Argument, Outcome, Ready, Target};

/// The arguments of one launch, with room for what the driver needs of each.
#[expect(missing_debug_implementations, reason = "no user can name it")]
pub struct Frame<'a, 'b> {
    args: &'a mut [&'b mut dyn Argument],
    params: &'a mut [*mut c_void],
    addresses: &'a mut [u64],
}

impl<'a, 'b> Frame<'a, 'b> {
    /// A frame in room of the caller's.
    #[inline(always)]
    pub(crate) fn new<const N: usize>(
        args: &'a mut [&'b mut dyn Argument; N],
        params: &'a mut [*mut c_void; N],
        addresses: &'a mut [u64; N],
    ) -> Self {
        Self {
            args,
            params,
            addresses,
        }
    }

    /// Calls `launch` with a frame on the stack.
    #[inline(always)]
    pub(crate) fn on_stack<const N: usize, R>(
        mut args: [&'b mut dyn Argument; N],
        launch: impl FnOnce(&mut Frame) -> R,
    ) -> R {
        launch(&mut Frame {
            args: &mut args,
            params: &mut [ptr::null_mut(); N],
            addresses: &mut [0; N],
        })
    }

    /// Calls `launch` with a frame on the heap.
    pub(crate) fn on_heap<R>(
        mut args: Vec<&'b mut dyn Argument>,
        launch: impl FnOnce(&mut Frame) -> R,
    ) -> R {
        launch(&mut Frame {
            params: &mut vec![ptr::null_mut(); args.len()],
            addresses: &mut vec![0; args.len()],
            args: &mut args,
        })
    }

    #[inline]
    pub(crate) fn args(&self) -> &[&'b mut dyn Argument] {
        self.args
    }

    /// The address of each argument's bytes, if no buffer has to be ordered around the launch.
    #[inline(always)]
    pub(crate) fn ready(&mut self, stream: &CudaStream) -> Option<&mut [*mut c_void]> {
        for index in 0..self.args.len() {
            self.params[index] = match self.args[index].ready(stream) {
                // The driver only reads through it.
                Ready::Bytes(bytes) => bytes.cast_mut(),
                Ready::Address(address) => {
                    self.addresses[index] = address;
                    (&raw mut self.addresses[index]).cast()
                }
                Ready::No => return None,
            };
        }
        Some(self.params)
    }

    /// Calls `enqueue` with the address of each argument's bytes, and orders the buffers around it.
    pub(crate) fn lend(
        &mut self,
        target: Target,
        enqueue: &mut dyn FnMut(&mut [*mut c_void]) -> Outcome,
    ) -> Outcome {
        let stream = target.stream();
        // A graph has to see every argument, for the addresses in it.
        if !target.is_recording()
            && let Some(params) = self.ready(stream)
        {
            return enqueue(params);
        }
        let launched = lend_each(target, self.args, self.params, &mut |params| {
            kept_error(stream, "a call made by cudarc")?;
            enqueue(params)
        });
        // After a failure too, so that cudarc keeps nothing for a later call.
        let recorded = kept_error(stream, "cuEventRecord");
        launched?;
        Ok(recorded?)
    }
}

/// cudarc does not return the failure of a wait or a record: it keeps it in the context.
pub(super) fn kept_error(stream: &CudaStream, call: &'static str) -> Result<(), DriverError> {
    let kept = stream.context().check_err();
    kept.map_err(|error| crate::driver::cudarc_error(call, error))
}

/// Fills the end of `params` from `args`. It recurses, so that each loan lives on the stack.
fn lend_each(
    target: Target,
    args: &mut [&mut dyn Argument],
    params: &mut [*mut c_void],
    enqueue: &mut dyn FnMut(&mut [*mut c_void]) -> Outcome,
) -> Outcome {
    let at = params.len() - args.len();
    let Some((first, rest)) = args.split_first_mut() else {
        return enqueue(params);
    };
    first.lend(target, &mut |bytes| {
        params[at] = bytes.cast_mut();
        lend_each(target, rest, params, enqueue)
    })
}
