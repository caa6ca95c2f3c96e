//! Orders masks so that each is a small change to an earlier one.

use std::ops::{Add, Sub};

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{Mask, Pack, VECTORS, pack};

/// Finding the tree costs the square of its size, so a large plane is cut into bands.
const BAND_MASKS: usize = 768;
const MOST_BANDS: usize = 4;

/// The slots that always hold the sum of no column, and that of all.
const NOTHING: usize = 0;
const EVERYTHING: usize = 1;

/// How to get the sum for one mask.
#[derive(Debug)]
struct Link {
    mask: usize,
    /// The slot that it starts from, and the one that it leaves its sum in.
    from: usize,
    to: usize,
    /// How many of the tree's next changes it adds, and how many after those it takes away.
    added: usize,
    removed: usize,
}

/// A spanning tree of the masks with the fewest changes, in depth-first order.
#[derive(Debug)]
pub struct Tree {
    links: Vec<Link>,
    changes: Vec<u32>,
    slots: usize,
}

impl Tree {
    /// The masks must be equally wide. Those at the same place in each run of `plane` masks, or near
    /// it, are expected to be alike.
    pub fn spanning(masks: &[Mask], plane: usize) -> Self {
        let bands = (masks.len() / BAND_MASKS).clamp(1, MOST_BANDS);
        let of_band = |band| {
            let indices = (0..masks.len()).filter(|index| index % plane * bands / plane == band);
            walk(masks, dispatch!(crate::simd::Isa::chosen_level(), _ => grow(masks, indices)))
        };
        let (links, changes): (Vec<_>, Vec<_>) = (0..bands).into_par_iter().map(of_band).unzip();
        let links = Vec::from_iter(links.into_iter().flatten());
        Self {
            slots: links.iter().map(|link| link.to).fold(EVERYTHING, usize::max) + 1,
            changes: changes.concat(),
            links,
        }
    }

    /// Gives `visit` each mask's number, and the sum over it of the columns' `scores`, whose sum is `total`.
    /// It keeps its slots after the scores.
    #[inline(always)]
    pub fn follow<V: Copy + Add<Output = V> + Sub<Output = V>>(
        &self,
        scores: &mut Vec<Pack<V>>,
        zero: V,
        total: Pack<V>,
        mut visit: impl FnMut(usize, Pack<V>),
    ) {
        let width = scores.len();
        scores.resize(width + self.slots, total);
        let (scores, slots) = scores.split_at_mut(width);
        (slots[NOTHING], slots[EVERYTHING]) = ([zero; VECTORS], total);
        let mut changes = &self.changes[..];
        for link in &self.links {
            let mut sums = slots[link.from];
            let (own, later) = changes.split_at(link.added + link.removed);
            for &column in &own[..link.added] {
                sums = pack!(v => sums[v] + scores[column as usize][v]);
            }
            for &column in &own[link.added..] {
                sums = pack!(v => sums[v] - scores[column as usize][v]);
            }
            (changes, slots[link.to]) = (later, sums);
            visit(link.mask, sums);
        }
    }
}

/// The links and changes for `edges`. Nodes are the masks, and then the two roots.
fn walk(masks: &[Mask], edges: Vec<(usize, usize)>) -> (Vec<Link>, Vec<u32>) {
    let count = masks.len();
    let roots = [false, true].map(|on| Mask::from_fn(masks[0].width(), |_| on));
    let mask = |node: usize| masks.get(node).unwrap_or_else(|| &roots[node - count]);
    let mut children = vec![Vec::new(); count + roots.len()];
    edges.into_iter().for_each(|(child, parent)| children[parent].push(child));

    let (mut links, mut changes) = (Vec::new(), Vec::new());
    let mut open = vec![(count + NOTHING, NOTHING), (count + EVERYTHING, EVERYTHING)];
    while let Some(&(parent, from)) = open.last() {
        let Some(index) = children[parent].pop() else {
            open.pop();
            continue;
        };
        let [added, removed] = [(index, parent), (parent, index)].map(|(with, without)| {
            let before = changes.len();
            mask(with).without(mask(without)).for_each(|column| changes.push(column as u32));
            changes.len() - before
        });
        // The last child takes its parent's slot, which keeps the slots few and in the cache.
        let to = (from + usize::from(!children[parent].is_empty())).max(roots.len());
        links.push(Link { mask: index, from, to, added, removed });
        open.push((index, to));
    }
    (links, changes)
}

/// Prim's algorithm from the two roots: each of `indices`, with its parent.
#[inline(always)]
fn grow(masks: &[Mask], indices: impl Iterator<Item = usize>) -> Vec<(usize, usize)> {
    struct Outside {
        index: usize,
        count: usize,
        cost: usize,
        parent: usize,
    }
    let width = masks[0].width();
    let mut outside = Vec::from_iter(indices.map(|index| {
        let count = masks[index].count();
        let (cost, root) = (count, NOTHING).min((width - count, EVERYTHING));
        Outside { index, count, cost, parent: masks.len() + root }
    }));
    let mut edges = Vec::with_capacity(outside.len());
    while let Some(nearest) = (0..outside.len()).min_by_key(|&index| outside[index].cost) {
        let joined = outside.swap_remove(nearest);
        edges.push((joined.index, joined.parent));
        for other in &mut outside {
            if other.count.abs_diff(joined.count) < other.cost {
                let cost = masks[joined.index].distance(&masks[other.index]);
                if cost < other.cost {
                    (other.cost, other.parent) = (cost, joined.index);
                }
            }
        }
    }
    edges
}
