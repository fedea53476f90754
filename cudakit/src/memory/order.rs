//! Ordering the uses of one object, such as a tensor's memory, among streams.
//!
//! An [`Order`] lists the streams whose work may still touch the object. A read waits for the last
//! writer, and a write waits for every listed stream. While the object is used on one stream only,
//! that is its *sole stream*: a use costs one comparison, and no event is recorded.
//!
//! # Example: a tensor `x` on the streams A and B
//! | Step | Driver calls besides the work itself | Listed afterwards |
//! |---|---|---|
//! | 1. A allocates and writes `x` | none | A, the sole stream |
//! | 2. B reads `x` | record an event on A, make B wait for it; afterwards record `b` on B | A; B with `b` |
//! | 3. B reads `x` again | no wait, since B has seen A's write; record `b` again | A; B with `b` |
//! | 4. A writes `x` | make A wait for `b`; afterwards record `a` on A | A with `a` |
//! | 5. A goes on using `x` | record `a` after each of the next few uses, then nothing | A, the sole stream |
//!
//! The event of step 2 is recorded late, so B also waits for unrelated work that A was given after
//! step 1. That is why the [`EAGER_EVENTS`] uses after a wait each record an event at once: a
//! buffer that goes back and forth leaves the two streams free to overlap.
//!
//! A write borrows the whole object, so the sole stream's unreported uses have all been enqueued by
//! then. That ends once the object is [split](Order::split): from then on such a stream stays listed,
//! and every use on another stream waits for it.

mod finish;

use std::sync::{
    Arc, Mutex, Weak,
    atomic::{AtomicU64, AtomicUsize, Ordering},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use crate::{
    driver::{Current, Event, callback, capture},
    util::lock,
};

/// How many uses record an event at once, after one stream has had to wait for another.
const EAGER_EVENTS: u8 = 8;
/// With this many streams listed, a read waits for them all and takes their place.
const MAX_STREAMS: usize = 16;
/// No stream has this handle.
const NO_STREAM: usize = usize::MAX;

/// How often any object that a graph holds has stopped having its sole stream.
static MIGRATIONS: AtomicU64 = AtomicU64::new(0);

/// Whether `stream` is the handle that means another stream on each thread.
pub(crate) fn is_per_thread(stream: &CudaStream) -> bool {
    stream.cu_stream().addr() == 2
}

/// What a use does to an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// A stream: borrowed for one call, or shared, so that an event can be recorded on it later.
#[derive(Debug, Clone, Copy)]
pub(crate) enum StreamRef<'a> {
    Borrowed(&'a CudaStream),
    Shared(&'a Arc<CudaStream>),
}

impl<'a> StreamRef<'a> {
    #[inline]
    pub(crate) fn get(self) -> &'a CudaStream {
        match self {
            Self::Borrowed(stream) => stream,
            Self::Shared(stream) => stream,
        }
    }

    fn handle(self) -> usize {
        self.get().cu_stream().addr()
    }

    /// The stream, if holding it lets us record an event on it later, from any thread.
    fn to_shared(self) -> Option<Arc<CudaStream>> {
        match self {
            Self::Shared(stream) if !is_per_thread(stream) => Some(Arc::clone(stream)),
            _ => None,
        }
    }
}

/// The uses of one object that may not have finished.
#[derive(Debug)]
pub(crate) struct Order {
    context: Arc<CudaContext>,
    /// The handle of the only stream that uses the object, or [`NO_STREAM`].
    sole_stream: AtomicUsize,
    uses: Mutex<UseList>,
}

#[derive(Debug, Default, Clone)]
struct UseList {
    users: Vec<StreamUse>,
    /// Streams with open-ended uses that left the list while a graph held the object. A replay
    /// borrows nothing, so those uses may have gone on, and freeing the object waits for them too.
    displaced: Vec<Weak<CudaStream>>,
    /// Whether a displaced stream has been destroyed, so that only the whole context can be waited
    /// for.
    has_lost_displaced: bool,
    in_graph: bool,
    is_bound: bool,
    is_split: bool,
    eager_events: u8,
    clock: u64,
}

/// A stream that has used the object. It has a `stream`, an `event`, or both.
#[derive(Debug, Clone)]
struct StreamUse {
    handle: usize,
    stream: Option<Arc<CudaStream>>,
    /// An event after its last use. Without one, others wait for all its work so far.
    event: Option<Arc<Event>>,
    /// The clock at the last write that waiting for this stream covers, or zero.
    written: u64,
    /// This stream has waited for every write up to this clock.
    seen: u64,
    /// Whether the stream may get more uses that are not reported here: it is the sole stream, or
    /// cudarc has the address. It then has no event, and another stream waits for all its work so
    /// far. Such uses borrow the object, so they have all been enqueued by the next write.
    is_open_ended: bool,
    /// The clock when its last use ended.
    ended: u64,
}

/// What [`Order::begin`] waited for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PendingUse {
    access: Access,
    /// Whether it waited for every user, and not just the writer.
    for_all: bool,
    clock: u64,
}

impl Order {
    /// For an object that has had no use.
    pub(crate) fn new(context: &Arc<CudaContext>) -> Self {
        Self {
            context: Arc::clone(context),
            sole_stream: AtomicUsize::new(NO_STREAM),
            uses: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn context(&self) -> &Arc<CudaContext> {
        &self.context
    }

    #[inline]
    pub(crate) fn shares_context(&self, stream: &CudaStream) -> bool {
        self.context.cu_ctx() == stream.context().cu_ctx()
    }

    /// Whether `stream` is the sole stream, on which a use needs no wait and no bookkeeping.
    #[inline]
    pub(crate) fn is_only_on(&self, stream: &CudaStream) -> bool {
        self.sole_stream.load(Ordering::Acquire) == stream.cu_stream().addr()
            && self.shares_context(stream)
    }

    /// Notes that a graph holds the object, and so can use it without a borrow.
    pub(crate) fn enter_graph(&self) {
        lock(&self.uses).in_graph = true;
    }

    /// Notes that a texture, a surface or a tensor map has the object. As a graph does, it uses that without a
    /// borrow.
    #[cfg(feature = "texture")]
    pub(crate) fn bind(&self) {
        let mut uses = lock(&self.uses);
        (uses.in_graph, uses.is_bound) = (true, true);
    }

    /// Whether a texture, a surface or a tensor map has ever had the object.
    pub(crate) fn is_bound(&self) -> bool {
        lock(&self.uses).is_bound
    }

    /// Notes that parts of the object can be borrowed apart, so that one thread may be enqueueing
    /// a use of one while another writes the rest.
    pub(crate) fn split(&self) {
        lock(&self.uses).is_split = true;
    }

    /// While this stays the same, each object of a graph keeps its sole stream, so that a replay
    /// need not check them all.
    #[inline]
    pub(crate) fn migrations() -> u64 {
        MIGRATIONS.load(Ordering::Acquire)
    }

    /// Calls `enqueue` between [`begin`](Self::begin) and [`end`](Self::end).
    #[inline]
    pub(crate) fn around<R>(
        &self,
        stream: StreamRef,
        access: Access,
        enqueue: impl FnOnce() -> R,
    ) -> Result<R, DriverError> {
        if self.is_only_on(stream.get()) {
            return Ok(enqueue());
        }
        let current = Current::enter(&self.context)?;
        let pending = self.begin(&current, stream, access)?;
        // A call that fails may have enqueued some of its work.
        let result = enqueue();
        self.end(&current, stream, pending);
        Ok(result)
    }

    /// Makes `stream`, which is of our context, wait for the uses that this one must follow.
    pub(crate) fn begin(
        &self,
        current: &Current,
        stream: StreamRef,
        access: Access,
    ) -> Result<PendingUse, DriverError> {
        let mut uses = callback::lock_or_refuse(&self.uses, "cuStreamWaitEvent")?;
        self.set_sole_stream(&uses, NO_STREAM);
        uses.wait(current, stream, access)
    }

    /// Lists the use that has been enqueued since `pending` began.
    pub(crate) fn end(&self, current: &Current, stream: StreamRef, pending: PendingUse) {
        let mut uses = lock(&self.uses);
        // An event that is recorded in the application's capture can never be waited for. So the
        // stream itself stands for that use, or nothing does if we cannot keep the stream.
        let is_shared = stream.to_shared().is_some();
        let is_captured = (!is_shared || uses.eager_events > 1)
            && capture::is_capturing(current, stream.get()) == Ok(true);
        if is_shared || !is_captured {
            uses.record(current, stream, pending, is_captured);
        }
        self.update_sole_stream(&mut uses);
    }

    /// Orders a use that cudarc enqueues, whose end we will not see. If this returns false, the use
    /// could not be listed, and the host must wait for `stream` afterwards.
    pub(crate) fn begin_open_ended(
        &self,
        home: &Arc<CudaStream>,
        stream: &CudaStream,
        access: Access,
    ) -> bool {
        let attempt = || -> Result<bool, DriverError> {
            let current = Current::enter(stream.context())?;
            if capture::is_capturing(&current, stream)? {
                // Whoever records on a bare stream has promised to order the replays.
                return Ok(true);
            }
            if !self.shares_context(stream) {
                return self.wait_on_host().map(|()| false);
            }
            let mut uses = lock(&self.uses);
            self.set_sole_stream(&uses, NO_STREAM);
            let known = uses.users.iter().flat_map(|user| &user.stream);
            let known = known.chain([home]).find(|it| ***it == *stream);
            let kept = known.and_then(|it| StreamRef::Shared(it).to_shared());
            let pending = uses.wait(&current, StreamRef::Borrowed(stream), access)?;
            if let Some(kept) = &kept {
                uses.record(&current, StreamRef::Shared(kept), pending, true);
                self.update_sole_stream(&mut uses);
            }
            Ok(kept.is_some())
        };
        attempt().unwrap_or_else(|_| {
            // cudarc's trait cannot return an error, so the host waits for the earlier uses.
            _ = self.finish();
            false
        })
    }

    /// Makes the only listed stream the sole stream, once it records no more events.
    fn update_sole_stream(&self, uses: &mut UseList) {
        let sole_stream = match &mut uses.users[..] {
            [only] if only.event.is_none() => {
                // Its uses are not reported from now on, so any of them may be a write.
                uses.clock += 1;
                (only.is_open_ended, only.written) = (true, uses.clock);
                only.handle
            }
            _ => NO_STREAM,
        };
        self.set_sole_stream(uses, sole_stream);
    }

    fn set_sole_stream(&self, uses: &UseList, new: usize) {
        let old = self.sole_stream.swap(new, Ordering::AcqRel);
        if uses.in_graph && old != NO_STREAM && old != new {
            MIGRATIONS.fetch_add(1, Ordering::Release);
        }
    }
}

impl UseList {
    fn wait(
        &mut self,
        current: &Current,
        stream: StreamRef,
        access: Access,
    ) -> Result<PendingUse, DriverError> {
        let own = self.users.iter().find(|user| user.is(stream));
        let (is_listed, seen) = (own.is_some(), own.map_or(0, |user| user.seen));
        let for_all = access == Access::Write || (!is_listed && self.users.len() >= MAX_STREAMS);
        for user in self.users.iter().filter(|user| !user.is(stream)) {
            let is_unseen = user.written > seen || (self.is_split && user.is_open_ended);
            // With the same handle, it is about to be replaced.
            if for_all || is_unseen || user.handle == stream.handle() {
                user.block_stream(current, stream.get())?;
                self.eager_events = EAGER_EVENTS;
            }
        }
        let clock = self.clock;
        Ok(PendingUse {
            access,
            for_all,
            clock,
        })
    }

    /// Lists `stream` in place of the streams that it has waited for.
    fn record(
        &mut self,
        current: &Current,
        stream: StreamRef,
        pending: PendingUse,
        is_open_ended: bool,
    ) {
        let is_write = pending.access == Access::Write;
        let is_exclusive = is_write && !self.is_split;
        self.clock += 1;
        let mut new = StreamUse {
            handle: stream.handle(),
            stream: stream.to_shared(),
            event: None,
            written: if is_write { self.clock } else { 0 },
            seen: pending.clock,
            is_open_ended,
            ended: self.clock,
        };
        let is_replaced = |user: &mut StreamUse| {
            let was_awaited = pending.for_all || user.handle == stream.handle();
            let is_over = user.ended <= pending.clock && (is_exclusive || !user.is_open_ended);
            user.is(stream) || (was_awaited && is_over)
        };
        for old in self.users.extract_if(.., is_replaced) {
            new.written = new.written.max(old.written);
            new.is_open_ended |= old.is_open_ended && !is_exclusive;
            if old.is(stream) {
                new.stream.clone_from(&old.stream);
            } else if let Some(left) = &old.stream {
                callback::keep_alive(left);
            }
            if let Some(kept) = old.stream.filter(|_| old.is_open_ended && self.in_graph)
                && !(self.displaced.iter()).any(|it| it.as_ptr() == Arc::as_ptr(&kept))
            {
                let count = self.displaced.len();
                self.displaced.retain(|it| it.strong_count() != 0);
                self.has_lost_displaced |= self.displaced.len() != count;
                self.displaced.push(Arc::downgrade(&kept));
            }
            new.event = new.event.or(old.event);
        }

        self.eager_events = self.eager_events.saturating_sub(1);
        if new.stream.is_some() && (new.is_open_ended || self.eager_events == 0) {
            new.event = None;
        } else if Event::renew(&mut new.event, current, stream.get()).is_err()
            && new.stream.is_none()
        {
            // With neither an event nor the stream to wait for later, the host waits now.
            _ = current.finish_stream(stream.get());
            return;
        }
        self.users.push(new);
    }
}

impl StreamUse {
    /// Whether this entry is surely for `stream`. A handle that we do not hold may have been reused.
    fn is(&self, stream: StreamRef) -> bool {
        self.stream.is_some() && self.handle == stream.handle()
    }

    fn block_stream(&self, current: &Current, later: &CudaStream) -> Result<(), DriverError> {
        match (&self.event, &self.stream) {
            (Some(event), _) => event.block_stream(current, later),
            (None, Some(stream)) => Event::after(current, stream)?.block_stream(current, later),
            (None, None) => Ok(()),
        }
    }
}
