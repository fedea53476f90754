//! What a graph keeps alive, because its recorded work refers to it.

use std::{any::Any, collections::BTreeMap, sync::Arc};

use super::{Access, Allocation, allocation::Hold};

/// The buffers and other objects that a recording has used, each once, by address.
#[derive(Debug, Default)]
pub(crate) struct Retained {
    pub(crate) buffers: BTreeMap<usize, RetainedBuffer>,
    pub(crate) objects: BTreeMap<usize, Arc<dyn Any + Send + Sync>>,
    /// The objects of the graph that the recording will replace, which it may take over.
    pub(crate) inherited: Vec<Arc<dyn Any + Send + Sync>>,
}

/// An allocation, and how recorded work uses it.
#[derive(Debug, Clone)]
pub(crate) struct RetainedBuffer {
    /// The allocation's shared [hold](Allocation::address_hold), unless the work borrows it.
    pub(crate) allocation: Arc<Hold>,
    /// How a replay is ordered with the allocation's other uses.
    pub(crate) access: Access,
    /// The strongest borrow that the work was given, if any. An address does not say how it is used,
    /// so only borrows can show that two nodes of a graph race.
    pub(crate) borrowed: Option<Access>,
}

impl Retained {
    /// Holds an allocation that the work borrows.
    pub(crate) fn buffer(&mut self, allocation: &Arc<Allocation>, access: Access) {
        self.merge(RetainedBuffer {
            allocation: Arc::new(Hold(Arc::clone(allocation))),
            access,
            borrowed: Some(access),
        });
    }

    /// Holds an allocation that the work has an address in, and so may write.
    pub(crate) fn addressed(&mut self, allocation: Arc<Hold>) {
        self.merge(RetainedBuffer {
            allocation,
            access: Access::Write,
            borrowed: None,
        });
    }

    pub(crate) fn merge(&mut self, new: RetainedBuffer) {
        let entry = self.buffers.entry(Arc::as_ptr(&new.allocation.0).addr());
        let held = entry.or_insert_with(|| {
            new.allocation.order.enter_graph();
            new.clone()
        });
        held.access = held.access.max(new.access);
        if new.borrowed > held.borrowed {
            (held.allocation, held.borrowed) = (new.allocation, new.borrowed);
        }
    }

    pub(crate) fn object(&mut self, object: Arc<dyn Any + Send + Sync>) {
        self.objects.insert(Arc::as_ptr(&object).addr(), object);
    }
}
