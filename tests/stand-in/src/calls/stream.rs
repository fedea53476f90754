//! Streams and events, which decide what work comes after what.

use std::collections::BTreeSet;

use super::{Code, INVALID_HANDLE, give};
use crate::{Object, State};

const NOT_READY: Code = 600;

impl State {
    fn event(&mut self, event: usize) -> Result<&mut BTreeSet<usize>, Code> {
        match self.object(event)? {
            Object::Event { after, .. } => Ok(after),
            _ => Err(INVALID_HANDLE),
        }
    }

    fn time(&mut self, event: usize) -> Result<&mut u64, Code> {
        match self.object(event)? {
            Object::Event {
                time: Some(time), ..
            } => Ok(time),
            _ => Err(INVALID_HANDLE),
        }
    }
}

exports! {
    fn cuStreamCreate(state, out: *mut usize, _flags: u32) {
        state.context()?;
        unsafe { give(out, state.create(Object::Stream)) }
    }

    fn cuStreamDestroy_v2(state, stream: usize) {
        state.captures.remove(&stream);
        state.destroy(stream)
    }

    fn cuStreamSynchronize(state, stream: usize) {
        let work = state.stream(stream)?.clone();
        state.finish(work);
        Ok(())
    }

    fn cuStreamWaitEvent(state, stream: usize, event: usize, _flags: u32) {
        const CAPTURE_ISOLATION: Code = 905;

        let after = state.event(event)?.clone();
        if state.captures.contains_key(&stream) {
            state.ruined_captures.insert(stream);
            return Err(CAPTURE_ISOLATION);
        }
        state.stream(stream)?.extend(after);
        Ok(())
    }

    fn cuEventCreate(state, out: *mut usize, flags: u32) {
        const DISABLE_TIMING: u32 = 2;

        state.context()?;
        let time = (flags & DISABLE_TIMING == 0).then_some(0);
        unsafe { give(out, state.create(Object::Event { after: BTreeSet::new(), time })) }
    }

    fn cuEventDestroy_v2(state, event: usize) {
        state.destroy(event)
    }

    fn cuEventQuery(state, event: usize) {
        let work = state.event(event)?.clone();
        work.is_subset(&state.finished).then_some(()).ok_or(NOT_READY)
    }

    fn cuEventSynchronize(state, event: usize) {
        let work = state.event(event)?.clone();
        state.finish(work);
        Ok(())
    }

    fn cuEventRecord(state, event: usize, stream: usize) {
        const CAPTURE_INVALIDATED: Code = 901;

        if state.ruined_captures.contains(&stream) {
            return Err(CAPTURE_INVALIDATED);
        }
        *state.event(event)? = state.stream(stream)?.clone();
        let now = state.clock;
        if let Ok(time) = state.time(event) {
            *time = now;
        }
        Ok(())
    }

    fn cuEventElapsedTime(state, milliseconds: *mut f32, start: usize, end: usize) {
        if !state.event(end)?.clone().is_subset(&state.finished) {
            return Err(NOT_READY);
        }
        let (start, end) = (*state.time(start)?, *state.time(end)?);
        unsafe { give(milliseconds, (end - start) as f32 / 1e3) }
    }
}
