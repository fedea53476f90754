//! Primary contexts, and which one is current.

use std::mem;

use super::{INVALID_CONTEXT, INVALID_VALUE, give, graph::CAPTURE_UNSUPPORTED};
use crate::{Object, State};

impl State {
    fn primary(&mut self, wanted: u32) -> Option<(usize, &mut usize)> {
        self.objects.iter_mut().find_map(|(&handle, it)| match it {
            Object::Context { device, holders } if *device == wanted as usize => {
                Some((handle, holders))
            }
            _ => None,
        })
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

    fn cuCtxDestroy_v2(state, _context: usize) {
        Err(state.misuse(INVALID_CONTEXT, "a primary context is released, not destroyed"))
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
