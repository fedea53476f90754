//! Ordering the uses of one object among streams.
//!
//! An [`Order`] lists the streams whose work may still touch the object. A read waits for the last
//! writer, and a write for all of them.
//!
//! An object that stays on one stream *resides* there: a use costs one comparison, and no event is
//! recorded until another stream needs one. That late event also stands for whatever else the old
//! stream has by then, so for a few uses after each move an event is recorded at once. A buffer
//! that goes back and forth between two streams thus leaves them free to overlap.

mod finish;

use std::sync::{
    Arc, Mutex, Weak,
    atomic::{AtomicU64, AtomicUsize, Ordering},
};

use cudakit_core::probe::DriverError;
use cudarc::driver::{CudaContext, CudaStream};

use crate::{
    driver::{Current, Event, capture},
    util::lock,
};

/// How many uses get an event of their own after the object has moved.
const WATCHED_USES: u8 = 8;
/// With this many streams listed, a read waits for them all and takes their place.
const MAX_USERS: usize = 16;
/// No stream has this handle.
const NOWHERE: usize = usize::MAX;

/// How often an object that a graph holds has left its residence.
static DEPARTURES: AtomicU64 = AtomicU64::new(0);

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

/// A stream, and a way to keep it if there is one.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Lane<'a> {
    Borrowed(&'a CudaStream),
    Counted(&'a Arc<CudaStream>),
}

impl<'a> Lane<'a> {
    #[inline]
    pub(crate) fn stream(self) -> &'a CudaStream {
        match self {
            Self::Borrowed(stream) => stream,
            Self::Counted(stream) => stream,
        }
    }

    fn handle(self) -> usize {
        self.stream().cu_stream().addr()
    }

    /// The stream, if holding it lets us record an event on it later, from any thread.
    fn keep(self) -> Option<Arc<CudaStream>> {
        match self {
            Self::Counted(stream) if !is_per_thread(stream) => Some(Arc::clone(stream)),
            _ => None,
        }
    }
}

/// The uses of one object that may not have finished.
#[derive(Debug)]
pub(crate) struct Order {
    context: Arc<CudaContext>,
    /// The handle of the stream where it resides, or [`NOWHERE`].
    residence: AtomicUsize,
    ledger: Mutex<Ledger>,
}

#[derive(Debug, Default, Clone)]
struct Ledger {
    users: Vec<User>,
    /// The streams of open users that a graph may have displaced too early.
    former: Vec<Weak<CudaStream>>,
    /// Whether one of those is gone, so that only the whole context can be waited for.
    has_lost_former: bool,
    in_graph: bool,
    watched: u8,
    clock: u64,
}

/// A stream that has used the object. It has a `stream`, a `mark`, or both.
#[derive(Debug, Clone)]
struct User {
    handle: usize,
    stream: Option<Arc<CudaStream>>,
    /// An event after its last use. Without one, all its work so far counts.
    mark: Option<Arc<Event>>,
    /// The clock at the last write that it stands for, or zero.
    written: u64,
    /// It comes after every write up to this clock.
    seen: u64,
    /// Whether uses may go on unseen, so that no mark can be trusted. They hold a borrow, so they
    /// are over by the next write.
    open: bool,
    /// The clock when its last use ended.
    stamp: u64,
}

/// What [`Order::begin`] waited for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Turn {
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
            residence: AtomicUsize::new(NOWHERE),
            ledger: Mutex::default(),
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

    /// Whether a use on `stream` needs no ordering and no note.
    #[inline]
    pub(crate) fn resides_on(&self, stream: &CudaStream) -> bool {
        self.residence.load(Ordering::Acquire) == stream.cu_stream().addr()
            && self.shares_context(stream)
    }

    /// Notes that a graph holds the object, and so can use it without a borrow.
    pub(crate) fn enter_graph(&self) {
        lock(&self.ledger).in_graph = true;
    }

    /// While this stays the same, each object of a graph resides where it did, so that a replay need
    /// not ask them all.
    #[inline]
    pub(crate) fn departures() -> u64 {
        DEPARTURES.load(Ordering::Acquire)
    }

    /// Calls `enqueue` between [`begin`](Self::begin) and [`end`](Self::end).
    #[inline]
    pub(crate) fn around<R>(
        &self,
        lane: Lane,
        access: Access,
        enqueue: impl FnOnce() -> R,
    ) -> Result<R, DriverError> {
        if self.resides_on(lane.stream()) {
            return Ok(enqueue());
        }
        let current = Current::enter(&self.context)?;
        let turn = self.begin(&current, lane, access)?;
        // A call that fails may have enqueued some of its work.
        let result = enqueue();
        self.end(&current, lane, turn);
        Ok(result)
    }

    /// Makes `lane`, which is of our context, wait for the uses that this one must follow.
    pub(crate) fn begin(
        &self,
        current: &Current,
        lane: Lane,
        access: Access,
    ) -> Result<Turn, DriverError> {
        let mut ledger = lock(&self.ledger);
        self.reside(&ledger, NOWHERE);
        ledger.wait(current, lane, access)
    }

    /// Notes the use that has been enqueued since `turn` began.
    pub(crate) fn end(&self, current: &Current, lane: Lane, turn: Turn) {
        let mut ledger = lock(&self.ledger);
        // An event that is recorded in the application's capture can never be waited for. So the
        // stream itself stands for that use, or nothing does if we cannot keep the stream.
        let is_kept = lane.keep().is_some();
        let is_captured = (!is_kept || ledger.watched > 1)
            && capture::is_capturing(current, lane.stream()) == Ok(true);
        if is_kept || !is_captured {
            ledger.note(current, lane, turn, is_captured);
        }
        self.settle_in(&mut ledger);
    }

    /// Orders a use whose end we will not see. Says whether it is noted too: if not, the host must
    /// wait for `stream` afterwards.
    pub(crate) fn lend(&self, home: &Arc<CudaStream>, stream: &CudaStream, access: Access) -> bool {
        let attempt = || -> Result<bool, DriverError> {
            let current = Current::enter(stream.context())?;
            if capture::is_capturing(&current, stream)? {
                // Whoever records on a bare stream has promised to order the replays.
                return Ok(true);
            }
            if !self.shares_context(stream) {
                return self.wait_on_host().map(|()| false);
            }
            let mut ledger = lock(&self.ledger);
            self.reside(&ledger, NOWHERE);
            let known = ledger.users.iter().flat_map(|user| &user.stream);
            let known = known.chain([home]).find(|it| ***it == *stream);
            let kept = known.and_then(|it| Lane::Counted(it).keep());
            let turn = ledger.wait(&current, Lane::Borrowed(stream), access)?;
            if let Some(kept) = &kept {
                ledger.note(&current, Lane::Counted(kept), turn, true);
                self.settle_in(&mut ledger);
            }
            Ok(kept.is_some())
        };
        attempt().unwrap_or_else(|_| {
            // There is no one to tell.
            _ = self.finish();
            false
        })
    }

    /// Lets the object reside on its only stream, once that needs no more marks.
    fn settle_in(&self, ledger: &mut Ledger) {
        let residence = match &mut ledger.users[..] {
            [only] if only.mark.is_none() => {
                // It may write unseen from now on.
                ledger.clock += 1;
                (only.open, only.written) = (true, ledger.clock);
                only.handle
            }
            _ => NOWHERE,
        };
        self.reside(ledger, residence);
    }

    fn reside(&self, ledger: &Ledger, new: usize) {
        let old = self.residence.swap(new, Ordering::AcqRel);
        if ledger.in_graph && old != NOWHERE && old != new {
            DEPARTURES.fetch_add(1, Ordering::Release);
        }
    }
}

impl Ledger {
    fn wait(&mut self, current: &Current, lane: Lane, access: Access) -> Result<Turn, DriverError> {
        let own = self.users.iter().find(|user| user.is(lane));
        let (is_listed, seen) = (own.is_some(), own.map_or(0, |user| user.seen));
        let for_all = access == Access::Write || (!is_listed && self.users.len() >= MAX_USERS);
        for user in self.users.iter().filter(|user| !user.is(lane)) {
            // With the same handle, it is about to be replaced.
            if for_all || user.written > seen || user.handle == lane.handle() {
                user.precede(current, lane.stream())?;
                self.watched = WATCHED_USES;
            }
        }
        let clock = self.clock;
        Ok(Turn {
            access,
            for_all,
            clock,
        })
    }

    /// Lists `lane` in place of the users that it now stands for.
    fn note(&mut self, current: &Current, lane: Lane, turn: Turn, open: bool) {
        let is_write = turn.access == Access::Write;
        self.clock += 1;
        let mut new = User {
            handle: lane.handle(),
            stream: lane.keep(),
            mark: None,
            written: if is_write { self.clock } else { 0 },
            seen: turn.clock,
            open,
            stamp: self.clock,
        };
        let is_replaced = |user: &mut User| {
            let was_awaited = turn.for_all || user.handle == lane.handle();
            let is_over = user.stamp <= turn.clock && (is_write || !user.open);
            user.is(lane) || (was_awaited && is_over)
        };
        for old in self.users.extract_if(.., is_replaced) {
            new.written = new.written.max(old.written);
            new.open |= old.open && !is_write;
            if old.is(lane) {
                new.stream.clone_from(&old.stream);
            }
            if let Some(stream) = old.stream.filter(|_| old.open && self.in_graph)
                && !self
                    .former
                    .iter()
                    .any(|it| it.as_ptr() == Arc::as_ptr(&stream))
            {
                let count = self.former.len();
                self.former.retain(|it| it.strong_count() != 0);
                self.has_lost_former |= self.former.len() != count;
                self.former.push(Arc::downgrade(&stream));
            }
            new.mark = new.mark.or(old.mark);
        }

        self.watched = self.watched.saturating_sub(1);
        if new.stream.is_some() && (new.open || self.watched == 0) {
            new.mark = None;
        } else if Event::renew(&mut new.mark, current, lane.stream()).is_err()
            && new.stream.is_none()
        {
            // With nothing to stand for the use, it has to be over.
            _ = current.settle(lane.stream());
            return;
        }
        self.users.push(new);
    }
}

impl User {
    /// Whether it is surely this stream. A handle that we do not hold may have been reused.
    fn is(&self, lane: Lane) -> bool {
        self.stream.is_some() && self.handle == lane.handle()
    }

    fn precede(&self, current: &Current, later: &CudaStream) -> Result<(), DriverError> {
        match (&self.mark, &self.stream) {
            (Some(mark), _) => mark.precede(current, later),
            (None, Some(stream)) => Event::after(current, stream)?.precede(current, later),
            (None, None) => Ok(()),
        }
    }
}
