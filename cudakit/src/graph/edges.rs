//! The order among a graph's nodes, and whether it leaves a race.

use std::collections::{BTreeMap, BTreeSet};

use crate::memory::Access;

/// For each node, those that it waits for.
#[derive(Debug, Default)]
pub(super) struct Edges(Vec<BTreeSet<usize>>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Fault {
    #[error("node {0} is in a cycle, or comes after one")]
    Cycle(usize),
    #[error(
        "nodes {0} and {1} use one tensor, and one of them writes it; add an edge between them"
    )]
    Race(usize, usize),
}

/// The uses of one buffer that a later one may have to follow.
#[derive(Default)]
struct Users {
    writer: Option<usize>,
    readers: Vec<usize>,
}

impl Edges {
    /// Adds a node, and gives its number.
    pub(super) fn push(&mut self, after: impl Iterator<Item = usize>) -> usize {
        self.0.push(after.collect());
        self.0.len() - 1
    }

    pub(super) fn add(&mut self, first: usize, then: usize) {
        self.0[then].insert(first);
    }

    pub(super) fn before(&self, node: usize) -> impl Iterator<Item = usize> {
        self.0[node].iter().copied()
    }

    /// Every node, each after those that it waits for. `uses` gives the buffers of one.
    pub(super) fn order<U: Iterator<Item = (usize, Access)>>(
        &self,
        uses: impl Fn(usize) -> U,
    ) -> Result<Vec<usize>, Fault> {
        let order = self.sorted()?;
        // For each node, a bit for each node that it comes after by any path.
        let mut ancestors = vec![Vec::new(); order.len()];
        let mut buffers = BTreeMap::<usize, Users>::new();
        for &node in &order {
            let mut bits = vec![0_u64; order.len().div_ceil(64)];
            for first in self.before(node) {
                let pairs = bits.iter_mut().zip(&ancestors[first]);
                pairs.for_each(|(ours, theirs)| *ours |= theirs);
                bits[first / 64] |= 1 << (first % 64);
            }
            for (buffer, access) in uses(node) {
                let users = buffers.entry(buffer).or_default();
                let mut rivals = Vec::from_iter(users.writer);
                match access {
                    Access::Read => users.readers.push(node),
                    Access::Write => {
                        rivals.append(&mut users.readers);
                        users.writer = Some(node);
                    }
                }
                let is_apart = |it: &usize| bits[it / 64] & 1 << (it % 64) == 0;
                if let Some(rival) = rivals.into_iter().find(is_apart) {
                    return Err(Fault::Race(rival.min(node), rival.max(node)));
                }
            }
            ancestors[node] = bits;
        }
        Ok(order)
    }

    fn sorted(&self) -> Result<Vec<usize>, Fault> {
        let nodes = 0..self.0.len();
        let mut waits = Vec::from_iter(self.0.iter().map(BTreeSet::len));
        let mut followers = vec![Vec::new(); waits.len()];
        for node in nodes.clone() {
            self.before(node).for_each(|it| followers[it].push(node));
        }
        let mut order = Vec::from_iter(nodes.filter(|&node| waits[node] == 0));
        let mut done = 0;
        while let Some(&node) = order.get(done) {
            for &follower in &followers[node] {
                waits[follower] -= 1;
                order.extend((waits[follower] == 0).then_some(follower));
            }
            done += 1;
        }
        match waits.iter().position(|&left| left != 0) {
            Some(node) => Err(Fault::Cycle(node)),
            None => Ok(order),
        }
    }
}

#[cfg(test)]
mod tests {
    use Access::{Read, Write};

    use super::*;

    /// Each node has the nodes that it waits for, and its use of the one buffer.
    fn order(nodes: &[(&[usize], Option<Access>)]) -> Result<Vec<usize>, Fault> {
        let edges = nodes.iter().map(|it| it.0.iter().copied().collect());
        Edges(edges.collect()).order(|node| nodes[node].1.map(|it| (0, it)).into_iter())
    }

    #[test]
    fn readers_may_run_side_by_side_between_writers() {
        let (read, write) = (Some(Read), Some(Write));
        let diamond = [
            (&[1, 2][..], write),
            (&[3], read),
            (&[3], read),
            (&[], write),
        ];
        assert_eq!(order(&diamond), Ok(vec![3, 1, 2, 0]));
    }

    #[test]
    fn any_path_orders_two_writers() {
        let chain = [(&[][..], Some(Write)), (&[0], None), (&[1], Some(Write))];
        assert_eq!(order(&chain), Ok(vec![0, 1, 2]));
    }

    #[test]
    fn a_writer_beside_any_other_user_is_a_race() {
        for (a, b) in [(Read, Write), (Write, Read), (Write, Write)] {
            assert_eq!(
                order(&[(&[], Some(a)), (&[], Some(b))]),
                Err(Fault::Race(0, 1))
            );
        }
        let one_of_two = [
            (&[][..], Some(Read)),
            (&[], Some(Read)),
            (&[1], Some(Write)),
        ];
        assert_eq!(order(&one_of_two), Err(Fault::Race(0, 2)));
    }

    #[test]
    fn a_cycle_is_refused() {
        assert_eq!(
            order(&[(&[], None), (&[2], None), (&[1], None)]),
            Err(Fault::Cycle(1))
        );
        assert_eq!(order(&[(&[0], None)]), Err(Fault::Cycle(0)));
    }
}
