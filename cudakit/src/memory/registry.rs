//! Finding the allocations that the bytes of a kernel argument point into.
//!
//! A struct that is passed by value can carry a tensor's address in any field, at any depth and at
//! any alignment, and a `u64` can be an address too. No type says where. So when a launch is
//! recorded, every run of eight bytes in its values is looked up among the live allocations, as a
//! conservative garbage collector would. A number that only looks like an address makes the graph
//! hold a tensor that it does not use, and order its replays with that tensor's uses. That costs
//! memory and overlap, but makes no call fail.

use std::{
    collections::BTreeMap,
    mem::MaybeUninit,
    sync::{Arc, Mutex, Weak},
};

use super::{Allocation, allocation::Hold};
use crate::util::lock;

/// Tensors over foreign memory can overlap, so the nearest start below an address does not settle a
/// search. Sorting by size class first bounds how far below it each class has to be searched.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    /// The number of bits in the allocation's size.
    class: u32,
    start: u64,
    /// Tells apart allocations with one start.
    identity: usize,
}

struct Table {
    /// The end of each allocation. Addresses are unique among all contexts of a process.
    live: BTreeMap<Key, (u64, Weak<Allocation>)>,
    /// The lowest start and the highest end so far, which rule out most numbers at once.
    bounds: (u64, u64),
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    live: BTreeMap::new(),
    bounds: (u64::MAX, 0),
});

/// An allocation's entry in the table, which dropping this removes.
#[derive(Debug)]
pub(super) struct Registration(Key);

impl Registration {
    /// `bytes` are more than none.
    pub(super) fn new(allocation: &Arc<Allocation>, bytes: u64) -> Self {
        let key = Key {
            class: bytes.ilog2() + 1,
            start: allocation.address,
            identity: Arc::as_ptr(allocation).addr(),
        };
        let (mut table, end) = (lock(&TABLE), key.start.saturating_add(bytes));
        table.bounds = (table.bounds.0.min(key.start), table.bounds.1.max(end));
        table.live.insert(key, (end, Arc::downgrade(allocation)));
        Self(key)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&TABLE).live.remove(&self.0);
    }
}

impl Table {
    /// The allocations that contain the byte at `address`.
    fn containing(&self, address: u64) -> impl Iterator<Item = Arc<Allocation>> {
        let of_class = move |class| {
            let largest = u64::MAX >> (u64::BITS - class);
            let key = |start, identity| Key {
                class,
                start,
                identity,
            };
            (self.live).range(key(address.saturating_sub(largest), 0)..=key(address, usize::MAX))
        };
        let candidates = (1..=u64::BITS).flat_map(of_class);
        let inside = candidates.filter(move |(_, (end, _))| address < *end);
        inside.filter_map(|(_, (_, allocation))| allocation.upgrade())
    }
}

/// The [holds](Allocation::address_hold) on the allocations that `value` has an address in. An
/// address that is in none, but is just past the end of one, counts for that one.
pub(crate) fn pointed_to_by(value: &[MaybeUninit<u8>]) -> Vec<Arc<Hold>> {
    let (bytes, mut found) = (freeze(value), Vec::new());
    let table = lock(&TABLE);
    let words = (0..bytes.len()).map_while(|at| bytes[at..].first_chunk());
    for address in words.map(|it| u64::from_ne_bytes(*it)) {
        if (table.bounds.0..=table.bounds.1).contains(&address) {
            let before = found.len();
            found.extend(table.containing(address));
            if found.len() == before {
                found.extend(table.containing(address.saturating_sub(1)));
            }
        }
    }
    drop(table);
    found.into_iter().map(Allocation::address_hold).collect()
}

/// A copy of `value` in which padding has some fixed content, and so can be read.
fn freeze(value: &[MaybeUninit<u8>]) -> Vec<u8> {
    let mut copy = value.to_vec();
    // SAFETY: the block has no instruction. To the compiler it may have written every byte of the
    // copy, so afterwards each is initialised, with what the memory really holds.
    unsafe {
        std::arch::asm!("/* {} */", in(reg) copy.as_mut_ptr(), options(nostack, preserves_flags));
        copy.iter().map(|byte| byte.assume_init()).collect()
    }
}
