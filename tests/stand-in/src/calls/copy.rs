//! Copies and fills. On device memory they take effect at once.

use std::slice;

use super::{Code, INVALID_VALUE, graph::Node};
use crate::{Object, State};

const ACCESS_IN_STREAM_ORDER: u32 = 1;

/// The arguments that both versions of `cuMemcpyBatchAsync` have.
struct Batch {
    to: *const usize,
    from: *const usize,
    bytes: *const usize,
    count: usize,
    attributes: *const u32,
    stream: usize,
}

impl State {
    /// Copies for the latest work.
    ///
    /// # Safety
    /// An end that is the host's must be valid until the copy is done.
    pub(super) unsafe fn transfer(
        &mut self,
        to: usize,
        from: usize,
        len: usize,
    ) -> Result<(), Code> {
        let bytes = match self.allocation_of(from) {
            Some(_) => self.device(from, len)?.to_vec(),
            // SAFETY: the caller vouches for it.
            None => unsafe { self.read_host(from, len) },
        };
        match self.allocation_of(to) {
            Some(_) => self.device(to, len)?.copy_from_slice(&bytes),
            // SAFETY: the caller vouches for it.
            None => unsafe { self.write_host(to, &bytes) },
        }
        Ok(())
    }

    /// # Safety
    /// Each array must have `count` items, and each copy be valid.
    unsafe fn batch(&mut self, batch: Batch, since: u32) -> Result<(), Code> {
        // SAFETY: the caller vouches for the arrays.
        let (order, [to, from, bytes]) = unsafe {
            let arrays = [batch.to, batch.from, batch.bytes];
            let arrays = arrays.map(|it| slice::from_raw_parts(it, batch.count));
            (*batch.attributes, arrays)
        };
        let is_registered = |&address: &usize| {
            let pinned = self.pinned(address).map(|start| &self.objects[&start]);
            matches!(pinned, Some(Object::Pinned { pages, .. }) if pages.is_empty())
        };
        let objections = [
            (
                self.remaps_registered_memory && to.iter().chain(from).any(is_registered),
                "a batch cannot reach registered memory",
            ),
            (self.machine.driver < since, "this driver has no such call"),
            (batch.stream <= 1, "a batch is on the legacy stream"),
            (
                self.captures.contains_key(&batch.stream),
                "a batch is captured",
            ),
            (
                batch.count == 0 || bytes.contains(&0),
                "a batch or a copy is empty",
            ),
            (
                order != ACCESS_IN_STREAM_ORDER,
                "a batch is not in stream order",
            ),
        ];
        if let Some((_, objection)) = objections.iter().find(|(holds, _)| *holds) {
            return Err(self.misuse(INVALID_VALUE, objection));
        }
        self.enqueue(batch.stream, None)?;
        // They have no order, so take the one that a caller is least likely to count on.
        // SAFETY: the caller vouches for each copy.
        (0..batch.count)
            .rev()
            .try_for_each(|at| unsafe { self.transfer(to[at], from[at], bytes[at]) })
    }
}

exports! {
    fn cuMemsetD8Async(state, to: usize, value: u8, bytes: usize, stream: usize) {
        unsafe { state.submit(stream, Node::Fill { to, value, bytes }) }
    }

    fn cuMemcpyAsync(state, to: usize, from: usize, bytes: usize, stream: usize) {
        unsafe { state.submit(stream, Node::Copy { to, from, bytes }) }
    }

    fn cuMemcpyHtoDAsync_v2(state, to: usize, from: usize, bytes: usize, stream: usize) {
        unsafe { state.submit(stream, Node::Copy { to, from, bytes }) }
    }

    fn cuMemcpyDtoHAsync_v2(state, to: usize, from: usize, bytes: usize, stream: usize) {
        unsafe { state.submit(stream, Node::Copy { to, from, bytes }) }
    }

    fn cuMemcpyDtoH_v2(state, to: usize, from: usize, bytes: usize) {
        unsafe { state.submit(0, Node::Copy { to, from, bytes }) }?;
        let work = state.stream(0)?.clone();
        state.finish(work);
        Ok(())
    }

    fn cuMemcpyBatchAsync(
        state, to: *const usize, from: *const usize, bytes: *const usize, count: usize,
        attributes: *const u32, _firsts: usize, _kinds: usize, failed: *mut usize, stream: usize,
    ) {
        unsafe { failed.write(usize::MAX) };
        unsafe { state.batch(Batch { to, from, bytes, count, attributes, stream }, 12080) }
    }

    fn cuMemcpyBatchAsync_v2(
        state, to: *const usize, from: *const usize, bytes: *const usize, count: usize,
        attributes: *const u32, _firsts: usize, _kinds: usize, stream: usize,
    ) {
        unsafe { state.batch(Batch { to, from, bytes, count, attributes, stream }, 13000) }
    }
}
