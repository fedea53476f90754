//! Work, which a stream runs or else records as a graph.

use std::{
    ffi::{CStr, c_char},
    fs, mem,
};

use super::{Code, INVALID_HANDLE, INVALID_VALUE, give};
use crate::{Launch, Object, State};

pub(crate) const CAPTURE_UNSUPPORTED: Code = 900;
const UPDATE_FAILURE: Code = 910;

const GLOBAL: u32 = 0;
const RELAXED: u32 = 2;

/// The one kernel that the stand-in runs: cudakit's own, which takes a table of copies.
pub(crate) const COPY_KERNEL: &str = "cudakit_copy_segments";

/// One piece of work.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "they are the driver's own parameters")]
pub enum Node {
    Launch {
        function: usize,
        launch: Launch,
    },
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        value: u8,
        bytes: usize,
    },
}

fn word(bytes: &[u8]) -> usize {
    let bytes = bytes.iter().rev();
    bytes.fold(0, |word, &byte| word << 8 | usize::from(byte))
}

impl State {
    /// Whether a capture in the global mode forbids `function` to the calling thread.
    pub(crate) fn forbids(&mut self, function: &str) -> bool {
        let words = ["Synchronize", "Free", "Unload", "Unregister"];
        !self.global_captures.is_empty()
            && self.thread().capture_mode != RELAXED
            && words.iter().any(|word| function.contains(word))
    }

    /// Runs `node` on `stream`, or records it.
    ///
    /// # Safety
    /// The host memory that it names must be valid whenever it runs.
    pub(super) unsafe fn submit(&mut self, stream: usize, node: Node) -> Result<(), Code> {
        if let Some(nodes) = self.captures.get_mut(&stream) {
            nodes.push(node);
            return Ok(());
        }
        match node {
            Node::Fill { to, value, bytes } => {
                self.enqueue(stream, None)?;
                self.device(to, bytes).map(|memory| memory.fill(value))
            }
            Node::Copy { to, from, bytes } => {
                self.enqueue(stream, None)?;
                // SAFETY: the caller vouches for the memory.
                unsafe { self.transfer(to, from, bytes) }
            }
            Node::Launch { function, launch } => {
                self.object(function)?;
                self.enqueue(stream, Some(launch.clone()))?;
                if launch.kernel == COPY_KERNEL {
                    // SAFETY: the caller vouches for the memory.
                    return unsafe { self.copy_segments(&launch) };
                }
                for address in launch.args.iter().filter(|it| it.len() == 8) {
                    if self.allocation_of(word(address)).is_some() {
                        self.device(word(address), 0)?;
                    }
                }
                if let Some(&effect) = self.effects.get(&launch.kernel) {
                    effect(self, &launch);
                }
                Ok(())
            }
        }
    }

    /// # Safety
    /// The table, and the host memory that it names, must be valid until the kernel is done.
    unsafe fn copy_segments(&mut self, launch: &Launch) -> Result<(), Code> {
        let (table, count) = (word(&launch.args[0]), word(&launch.args[1]));
        if count > (launch.grid[0] * launch.block[0] / 32) as usize {
            return Err(self.misuse(INVALID_VALUE, "there is not a warp for each segment"));
        }
        // SAFETY: the caller vouches for the table.
        for entry in unsafe { self.read_host(table, count * 24) }.chunks(24) {
            let [to, from, bytes] = [0, 8, 16].map(|at| word(&entry[at..][..8]));
            if to % 16 != from % 16 {
                return Err(self.misuse(INVALID_VALUE, "a segment's ends are aligned differently"));
            }
            // SAFETY: the caller vouches for what the table names.
            unsafe { self.transfer(to, from, bytes) }?;
        }
        Ok(())
    }

    /// The nodes of a graph, or of an executable one.
    pub(super) fn nodes(&mut self, graph: usize) -> Result<&mut Vec<Node>, Code> {
        match self.object(graph)? {
            Object::Graph(nodes) | Object::Executable(nodes) => Ok(nodes),
            _ => Err(INVALID_HANDLE),
        }
    }
}

exports! {
    fn cuThreadExchangeStreamCaptureMode(state, mode: *mut u32) {
        mem::swap(unsafe { &mut *mode }, &mut state.thread().capture_mode);
        Ok(())
    }

    fn cuStreamBeginCapture_v2(state, stream: usize, mode: u32) {
        state.stream(stream)?;
        state.global_captures.extend((mode == GLOBAL).then_some(stream));
        state.captures.insert(stream, Vec::new());
        Ok(())
    }

    fn cuStreamEndCapture(state, stream: usize, out: *mut usize) {
        state.global_captures.remove(&stream);
        state.ruined_captures.remove(&stream);
        match state.captures.remove(&stream) {
            Some(nodes) => unsafe { give(out, state.create(Object::Graph(nodes))) },
            None => Err(state.misuse(INVALID_VALUE, "the stream is not being captured")),
        }
    }

    fn cuStreamIsCapturing(state, stream: usize, out: *mut u32) {
        unsafe { give(out, state.captures.contains_key(&stream).into()) }
    }

    fn cuGraphDestroy(state, graph: usize) {
        state.destroy(graph)
    }

    fn cuGraphDebugDotPrint(state, graph: usize, path: *const c_char, _flags: u32) {
        let text = format!("digraph dot {{ {:?} }}", state.nodes(graph)?);
        let path = unsafe { CStr::from_ptr(path) }.to_string_lossy();
        fs::write(&*path, text).map_err(|_| INVALID_VALUE)
    }

    fn cuGraphInstantiateWithFlags(state, out: *mut usize, graph: usize, _flags: u64) {
        state.context()?;
        let nodes = state.nodes(graph)?.clone();
        unsafe { give(out, state.create(Object::Executable(nodes))) }
    }

    fn cuGraphExecDestroy(state, executable: usize) {
        state.destroy(executable)
    }

    fn cuGraphExecUpdate_v2(state, executable: usize, graph: usize, reason: *mut u32) {
        let new = state.nodes(graph)?.clone();
        let old = state.nodes(executable)?;
        let refusal = if old.len() != new.len() {
            2 // the topology
        } else if !old.iter().map(mem::discriminant).eq(new.iter().map(mem::discriminant)) {
            3 // a node's type
        } else {
            *old = new;
            return unsafe { give(reason, 0) };
        };
        unsafe { give(reason, refusal) }.and(Err(UPDATE_FAILURE))
    }

    fn cuGraphLaunch(state, executable: usize, stream: usize) {
        let mut nodes = state.nodes(executable)?.clone().into_iter();
        nodes.try_for_each(|node| unsafe { state.submit(stream, node) })
    }
}
