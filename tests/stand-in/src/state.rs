//! What the stand-in remembers.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ffi::CString,
    thread::{self, ThreadId},
};

use crate::{
    Machine, Node, Page, Pool,
    calls::{CAPTURE_UNSUPPORTED, COPY_KERNEL, Code, INVALID_CONTEXT, INVALID_HANDLE, Pending},
};

/// No address of the host is this high, and every handle is higher.
pub(crate) const HOST_END: usize = 1 << 48;

/// All that has happened, and what is set to happen.
#[derive(Debug, Default)]
pub struct State {
    /// The kernels that every module has, by PTX name. A test fills this in.
    pub kernels: BTreeMap<String, Kernel>,
    /// What a kernel does when it runs, by PTX name. Any other kernel does nothing.
    pub effects: BTreeMap<String, fn(&mut State, &Launch)>,
    /// The sizes of the variables that every module has. A test fills this in.
    pub variables: BTreeMap<String, usize>,
    /// What the compiler writes when a load of PTX fails.
    pub jit_log: String,
    /// Whether the devices have registered memory at other addresses than the host, as under WSL 2.
    pub remaps_registered_memory: bool,
    /// More calls that wait for the host callbacks, as any call does behind a module load.
    pub delayed_by_callbacks: Vec<&'static str>,

    /// The device's time in microseconds, which only a test's [`effects`](Self::effects) advance.
    pub clock: u64,
    /// How many calls have had to wait for a host callback.
    pub waits_for_callbacks: usize,
    /// Every call, in order.
    pub calls: Vec<&'static str>,
    /// The first line of each image that was loaded, and the device that it was loaded for.
    pub images: Vec<(String, usize)>,
    /// Every launch, copy and fill, in order.
    pub work: Vec<Work>,
    /// The live objects, by handle.
    pub objects: BTreeMap<usize, Object>,
    /// Each thing that a correct caller would not have done, such as freeing twice.
    pub misuses: Vec<String>,

    pub(crate) machine: Machine,
    threads: HashMap<ThreadId, Thread>,
    faults: Vec<Fault>,
    pub(crate) handles: usize,
    /// The most local memory that a launch has needed, to which the stack has grown.
    pub(crate) stack: u32,
    /// For each context and stream, the work that its next work comes after.
    streams: BTreeMap<(usize, usize), BTreeSet<usize>>,
    /// The work that the host has waited for.
    pub(crate) finished: BTreeSet<usize>,
    /// Each allocation with each piece of work that used it.
    pub(crate) touched: BTreeSet<(usize, usize)>,
    /// The pool and the size of each allocation that has a pool.
    pub(crate) pooled: BTreeMap<usize, (usize, usize)>,
    pub(crate) pending: Vec<Pending>,
    /// What each stream that is being captured has recorded.
    pub(crate) captures: BTreeMap<usize, Vec<Node>>,
    /// The streams whose capture forbids every thread to wait or to free, unless it is relaxed.
    pub(crate) global_captures: BTreeSet<usize>,
    /// The streams whose capture has waited for work outside it.
    pub(crate) ruined_captures: BTreeSet<usize>,
}

/// What the driver keeps for each thread.
#[derive(Debug, Default)]
pub(crate) struct Thread {
    /// Zero if no context is current.
    pub(crate) context: usize,
    /// The contexts below that one.
    pub(crate) stack: Vec<usize>,
    pub(crate) capture_mode: u32,
}

/// A kernel, as the driver reports it.
#[derive(Debug, Clone, Default)]
pub struct Kernel {
    /// The size of each parameter.
    pub params: Vec<usize>,
    /// Registers for each thread, which limit the block.
    pub registers: u32,
    /// Bytes of static shared memory.
    pub shared: u32,
    /// Bytes of local memory for each thread.
    pub local: u32,
    /// `__cluster_dims__`, or zeros.
    pub cluster: [u32; 3],
}

/// Something that the driver has handed out.
#[derive(Debug)]
#[expect(missing_docs, reason = "they are the driver's own nouns")]
pub enum Object {
    Context {
        device: usize,
        /// Zero if it is not a primary context.
        holders: usize,
    },
    Stream,
    Event {
        after: BTreeSet<usize>,
        /// The clock at its last record. It is absent if timing is disabled.
        time: Option<u64>,
    },
    Memory(Box<[u8]>),
    Pool(Pool),
    /// Its handle is its address. Registered memory has no pages of its own.
    Pinned {
        bytes: usize,
        pages: Vec<Page>,
    },
    Graph(Vec<Node>),
    Executable(Vec<Node>),
    Module {
        context: usize,
        globals: BTreeMap<String, usize>,
    },
    Library {
        image: CString,
        /// Its module in each context.
        modules: BTreeMap<usize, usize>,
    },
    Function {
        module: usize,
        name: String,
        dynamic_shared: u32,
        large_clusters: bool,
    },
}

/// One launch, copy or fill.
#[derive(Debug, Clone)]
pub struct Work {
    /// The positions in [`State::work`] of all that it is sure to run after.
    pub after: BTreeSet<usize>,
    /// What was launched, if this is a launch.
    pub launch: Option<Launch>,
}

/// A launch, as the driver saw it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are the driver's own parameters")]
pub struct Launch {
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: usize,
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
    pub programmatic: bool,
    pub args: Vec<Vec<u8>>,
}

#[derive(Debug)]
enum Fault {
    Named(&'static str, Code),
    Numbered(usize, Code),
}

impl State {
    /// Makes the next call of `function` fail with `code`.
    pub fn fail(&mut self, function: &'static str, code: u32) {
        self.faults.push(Fault::Named(function, code));
    }

    /// Lets `calls` more calls through, and makes the next fail with `code`. It replaces any other
    /// failure that is pending.
    pub fn fail_after(&mut self, calls: usize, code: u32) {
        self.faults = vec![Fault::Numbered(self.calls.len() + calls, code)];
    }

    /// Takes back the failures that have not happened, and says whether there were any.
    pub fn disarm(&mut self) -> bool {
        !std::mem::take(&mut self.faults).is_empty()
    }

    /// How often `function` was called.
    pub fn count(&self, function: &str) -> usize {
        self.calls.iter().filter(|&&it| it == function).count()
    }

    /// Every launch, in order.
    pub fn launches(&self) -> Vec<Launch> {
        self.work.iter().flat_map(|it| it.launch.clone()).collect()
    }

    /// The number of modules that are loaded.
    pub fn modules(&self) -> usize {
        let is_module = |it: &&Object| matches!(it, Object::Module { .. });
        self.objects.values().filter(is_module).count()
    }

    /// Whether the host has waited for all work.
    pub fn is_idle(&self) -> bool {
        self.finished.len() == self.work.len()
    }

    /// The kernel called `name`: one that the test declared, or cudakit's own.
    pub(crate) fn kernel(&self, name: &str) -> Option<Kernel> {
        let own = || Kernel {
            params: vec![8, 4],
            registers: 16,
            ..Kernel::default()
        };
        let declared = self.kernels.get(name).cloned();
        declared.or_else(|| (name == COPY_KERNEL).then(own))
    }

    /// Notes a call, and fails it if a test asked for that.
    pub(crate) fn begin(&mut self, function: &'static str) -> Result<(), Code> {
        let number = self.calls.len();
        self.calls.push(function);
        if self.forbids(function) {
            return Err(CAPTURE_UNSUPPORTED);
        }
        let due = self.faults.iter().position(|fault| match *fault {
            Fault::Named(name, _) => name == function,
            Fault::Numbered(due, _) => due == number,
        });
        match due.map(|at| self.faults.remove(at)) {
            Some(Fault::Named(_, code) | Fault::Numbered(_, code)) => Err(code),
            None => Ok(()),
        }
    }

    /// Notes that the current call is a misuse, and gives the code to fail it with.
    pub(crate) fn misuse(&mut self, code: Code, what: &str) -> Code {
        let call = self.calls.last().unwrap_or(&"");
        self.misuses.push(format!("{call}: {what}"));
        code
    }

    /// Handles are far apart, so that one of memory can be its address.
    pub(crate) fn create(&mut self, object: Object) -> usize {
        self.handles = self.handles.max(HOST_END) + (1 << 32);
        self.objects.insert(self.handles, object);
        self.handles
    }

    pub(crate) fn object(&mut self, handle: usize) -> Result<&mut Object, Code> {
        if !self.objects.contains_key(&handle) {
            return Err(self.misuse(INVALID_HANDLE, "the handle is not live"));
        }
        Ok(self.objects.get_mut(&handle).unwrap())
    }

    pub(crate) fn destroy(&mut self, handle: usize) -> Result<(), Code> {
        self.object(handle)?;
        self.objects.remove(&handle);
        Ok(())
    }

    /// The calling thread.
    pub(crate) fn thread(&mut self) -> &mut Thread {
        self.threads.entry(thread::current().id()).or_default()
    }

    /// The calling thread's context, or zero.
    pub(crate) fn bound(&mut self) -> &mut usize {
        &mut self.thread().context
    }

    /// The calling thread's context, and its device.
    pub(crate) fn context(&mut self) -> Result<(usize, usize), Code> {
        let handle = *self.bound();
        match self.objects.get(&handle) {
            Some(&Object::Context { device, .. }) => Ok((handle, device)),
            _ => Err(self.misuse(INVALID_CONTEXT, "no context is current")),
        }
    }

    /// The work that the next work on `stream` comes after.
    pub(crate) fn stream(&mut self, stream: usize) -> Result<&mut BTreeSet<usize>, Code> {
        let (context, _) = self.context()?;
        // Below that are the default streams.
        if stream > 2 {
            self.object(stream)?;
        }
        if self.captures.contains_key(&stream) {
            return Err(self.misuse(INVALID_HANDLE, "the stream is being captured"));
        }
        let after = self.streams.entry((context, stream)).or_default();
        after.extend(&self.finished);
        Ok(after)
    }

    pub(crate) fn enqueue(&mut self, stream: usize, launch: Option<Launch>) -> Result<(), Code> {
        let position = self.work.len();
        let queue = self.stream(stream)?;
        let after = queue.clone();
        queue.insert(position);
        self.work.push(Work { after, launch });
        Ok(())
    }
}
