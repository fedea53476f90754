//! State that the jobs of one build share.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// A mutex that ignores poisoning: a job that panics ends the whole build anyway.
#[derive(Debug, Default)]
pub(crate) struct Shared<T>(Mutex<T>);

impl<T> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Remembers the first result of a function for each key.
#[derive(Debug)]
pub(crate) struct Memo<K, V>(Shared<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Shared::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    /// `compute` runs outside the lock. Where two jobs race, both get the first one's value.
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(value) = self.0.lock().get(&key) {
            return value.clone();
        }
        let value = compute();
        self.0.lock().entry(key).or_insert(value).clone()
    }
}
