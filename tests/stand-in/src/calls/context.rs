//! Contexts, and which one is current.

use std::mem;

use super::{Code, INVALID_CONTEXT, INVALID_VALUE, give, graph::CAPTURE_UNSUPPORTED};
use crate::{Object, State};

const CONTEXT_IS_DESTROYED: Code = 709;

impl State {
    fn primary(&mut self, wanted: u32) -> Option<(usize, &mut usize)> {
        self.objects.iter_mut().find_map(|(&handle, it)| match it {
            Object::Context { device, holders } if *device == wanted as usize && *holders != 0 => {
                Some((handle, holders))
            }
            _ => None,
        })
    }

    /// `context`, or for zero the current one, and its device. It is no misuse if there is none.
    fn ask(&mut self, context: usize) -> Result<(usize, usize), Code> {
        let context = if context == 0 { *self.bound() } else { context };
        match self.objects.get(&context) {
            Some(&Object::Context { device, .. }) => Ok((context, device)),
            _ if context == 0 => Err(INVALID_CONTEXT),
            _ => Err(CONTEXT_IS_DESTROYED),
        }
    }
}

exports! {
    fn cuDevicePrimaryCtxRetain(state, out: *mut usize, device: u32) {
        state.capability(device)?;
        let handle = match state.primary(device) {
            Some((handle, holders)) => {
                *holders += 1;
                handle
            }
            None => state.create(Object::Context { device: device as usize, holders: 1 }),
        };
        unsafe { give(out, handle) }
    }

    fn cuDevicePrimaryCtxRelease_v2(state, device: u32) {
        match state.primary(device) {
            Some((handle, 1)) => state.destroy(handle),
            Some((_, holders)) => {
                *holders -= 1;
                Ok(())
            }
            None => Err(state.misuse(INVALID_CONTEXT, "the context is not retained")),
        }
    }

    fn cuDevicePrimaryCtxGetState(state, device: u32, flags: *mut u32, is_active: *mut u32) {
        unsafe { give(flags, 0) }?;
        unsafe { give(is_active, state.primary(device).is_some().into()) }
    }

    fn cuCtxCreate_v2(state, out: *mut usize, _flags: u32, device: u32) {
        state.capability(device)?;
        let context = state.create(Object::Context { device: device as usize, holders: 0 });
        let thread = state.thread();
        thread.stack.push(mem::replace(&mut thread.context, context));
        unsafe { give(out, context) }
    }

    fn cuCtxDestroy_v2(state, context: usize) {
        if !matches!(state.object(context)?, Object::Context { holders: 0, .. }) {
            let what = "a primary context is released, not destroyed";
            return Err(state.misuse(INVALID_CONTEXT, what));
        }
        let thread = state.thread();
        if thread.context == context {
            thread.context = thread.stack.pop().unwrap_or(0);
        }
        state.destroy(context)
    }

    // No handle is given out twice, so each is its own ID.
    fn cuCtxGetId(state, context: usize, out: *mut usize) {
        unsafe { give(out, state.ask(context)?.0) }
    }

    fn cuCtxGetDevice(state, out: *mut u32) {
        unsafe { give(out, state.ask(0)?.1 as u32) }
    }

    fn cuCtxGetCurrent(state, out: *mut usize) {
        unsafe { give(out, *state.bound()) }
    }

    fn cuCtxSetCurrent(state, context: usize) {
        if context != 0 {
            state.object(context)?;
        }
        *state.bound() = context;
        Ok(())
    }

    fn cuCtxPushCurrent_v2(state, context: usize) {
        state.object(context)?;
        let thread = state.thread();
        thread.stack.push(mem::replace(&mut thread.context, context));
        Ok(())
    }

    fn cuCtxPopCurrent_v2(state, out: *mut usize) {
        let Some(below) = state.thread().stack.pop() else {
            return Err(state.misuse(INVALID_CONTEXT, "no context was pushed"));
        };
        unsafe { give(out, mem::replace(state.bound(), below)) }
    }

    fn cuCtxGetLimit(state, out: *mut usize, limit: u32) {
        state.context()?;
        match limit {
            0 => unsafe { give(out, state.stack.max(1024) as usize) },
            _ => Err(INVALID_VALUE),
        }
    }

    fn cuCtxSynchronize(state) {
        state.context()?;
        if !state.captures.is_empty() {
            return Err(state.misuse(CAPTURE_UNSUPPORTED, "a stream is being captured"));
        }
        state.finish(0..state.work.len());
        Ok(())
    }
}
