//! Which module to give up: the GreedyDual-Size rule of Cao and Irani.
//!
//! A use gives a module a credit: its cost of reloading for each byte, above a floor. The module
//! with the least credit goes first, and raises the floor to that. So a costly module outlasts cheap
//! ones, but not for ever.

use std::time::Duration;

/// The floor, and a count of uses that breaks ties by recency.
#[derive(Debug, Default)]
pub(super) struct Clock {
    floor: f64,
    uses: u64,
}

/// One module's claim to stay loaded.
#[derive(Debug, Clone, Copy)]
pub(super) struct Priority {
    pub(super) bytes: usize,
    cost_per_byte: f64,
    credit: f64,
    last_use: u64,
}

impl Clock {
    /// The priority of a module that has just been loaded.
    pub(super) fn admit(&mut self, bytes: usize, cost: Duration) -> Priority {
        let mut priority = Priority {
            bytes,
            cost_per_byte: cost.as_secs_f64() / bytes.max(1) as f64,
            credit: 0.0,
            last_use: 0,
        };
        self.touch(&mut priority);
        priority
    }

    #[inline]
    pub(super) fn touch(&mut self, priority: &mut Priority) {
        self.uses += 1;
        priority.credit = self.floor + priority.cost_per_byte;
        priority.last_use = self.uses;
    }

    /// Those of `idle` to give up, so as to free `excess` bytes or as many as they have.
    pub(super) fn victims<K>(&mut self, mut idle: Vec<(K, Priority)>, mut excess: usize) -> Vec<K> {
        idle.sort_by(|(_, a), (_, b)| {
            let by_credit = a.credit.total_cmp(&b.credit);
            by_credit.then(a.last_use.cmp(&b.last_use))
        });
        let mut victims = Vec::new();
        for (key, priority) in idle {
            if excess == 0 {
                break;
            }
            excess = excess.saturating_sub(priority.bytes);
            self.floor = self.floor.max(priority.credit);
            victims.push(key);
        }
        victims
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: Duration = Duration::from_millis(1);

    #[test]
    fn of_equal_modules_the_one_used_longest_ago_goes() {
        let mut clock = Clock::default();
        let mut all = ['a', 'b', 'c'].map(|key| (key, clock.admit(100, MILLISECOND)));
        clock.touch(&mut all[0].1);
        assert_eq!(clock.victims(all.into(), 101), ['b', 'c']);
        assert_eq!(clock.victims(all.into(), 0), []);
        assert_eq!(clock.victims(all.into(), 1000).len(), 3);
    }

    #[test]
    fn a_costly_module_outlasts_cheap_ones_but_not_for_ever() {
        let mut clock = Clock::default();
        let costly = ("costly", clock.admit(100, MILLISECOND * 21 / 2));
        let outlasted = (0..100).position(|_| {
            let cheap = ("cheap", clock.admit(100, MILLISECOND));
            clock.victims(vec![costly, cheap], 100) == ["costly"]
        });
        assert_eq!(outlasted, Some(10));
    }
}
