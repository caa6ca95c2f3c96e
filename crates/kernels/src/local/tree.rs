//! Orders masks so that each is a small change to an earlier one.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::Mask;

/// Finding the tree costs the square of its size, so a large plane is cut into bands.
const BAND_COLUMNS: usize = 768;
const MOST_BANDS: usize = 4;

/// The slots that always hold the sum of no column, and that of all.
pub const NOTHING: usize = 0;
pub const EVERYTHING: usize = 1;

/// How to get the sum for one column.
#[derive(Debug)]
pub struct Link {
    pub column: usize,
    /// The slot that it starts from, and the one that it leaves its sum in.
    pub from: usize,
    pub to: usize,
    /// How many of the tree's next changes it adds, and how many after those it takes away.
    pub added: usize,
    pub removed: usize,
}

/// A spanning tree of the masks with the fewest changes, in depth-first order.
#[derive(Debug)]
pub struct Tree {
    pub links: Vec<Link>,
    pub changes: Vec<u32>,
    pub slots: usize,
}

impl Tree {
    /// The masks must be as wide as they are many. Those at the same place in each `plane` of
    /// columns, or near it, are expected to be alike.
    pub fn spanning(masks: &[Mask], plane: usize) -> Self {
        let bands = (masks.len() / BAND_COLUMNS).clamp(1, MOST_BANDS);
        let of_band = |band| {
            let columns = (0..masks.len()).filter(|column| column % plane * bands / plane == band);
            walk(masks, dispatch!(crate::Isa::chosen_level(), _ => grow(masks, columns)))
        };
        let (links, changes): (Vec<_>, Vec<_>) = (0..bands).into_par_iter().map(of_band).unzip();
        let links = Vec::from_iter(links.into_iter().flatten());
        Self {
            slots: links.iter().map(|link| link.to).fold(EVERYTHING, usize::max) + 1,
            changes: changes.concat(),
            links,
        }
    }
}

/// The links and changes for `edges`. Nodes are the masks, and then the two roots.
fn walk(masks: &[Mask], edges: Vec<(usize, usize)>) -> (Vec<Link>, Vec<u32>) {
    let width = masks.len();
    let roots = [false, true].map(|on| Mask::from_fn(width, |_| on));
    let mask = |node: usize| masks.get(node).unwrap_or_else(|| &roots[node - width]);
    let mut children = vec![Vec::new(); width + roots.len()];
    edges.into_iter().for_each(|(child, parent)| children[parent].push(child));

    let (mut links, mut changes) = (Vec::new(), Vec::new());
    let mut open = vec![(width + NOTHING, NOTHING), (width + EVERYTHING, EVERYTHING)];
    while let Some(&(parent, from)) = open.last() {
        let Some(column) = children[parent].pop() else {
            open.pop();
            continue;
        };
        let [added, removed] = [(column, parent), (parent, column)].map(|(with, without)| {
            let before = changes.len();
            mask(with).without(mask(without)).for_each(|column| changes.push(column as u32));
            changes.len() - before
        });
        // The last child takes its parent's slot, which keeps the slots few and in the cache.
        let to = (from + usize::from(!children[parent].is_empty())).max(roots.len());
        links.push(Link { column, from, to, added, removed });
        open.push((column, to));
    }
    (links, changes)
}

/// Prim's algorithm from the two roots: each of `columns`, with its parent.
#[inline(always)]
fn grow(masks: &[Mask], columns: impl Iterator<Item = usize>) -> Vec<(usize, usize)> {
    struct Outside {
        column: usize,
        count: usize,
        cost: usize,
        parent: usize,
    }
    let width = masks.len();
    let mut outside = Vec::from_iter(columns.map(|column| {
        let count = masks[column].count();
        let (cost, root) = (count, NOTHING).min((width - count, EVERYTHING));
        Outside { column, count, cost, parent: width + root }
    }));
    let mut edges = Vec::with_capacity(outside.len());
    while let Some(nearest) = (0..outside.len()).min_by_key(|&index| outside[index].cost) {
        let joined = outside.swap_remove(nearest);
        edges.push((joined.column, joined.parent));
        for other in &mut outside {
            if other.count.abs_diff(joined.count) < other.cost {
                let cost = masks[joined.column].distance(&masks[other.column]);
                if cost < other.cost {
                    (other.cost, other.parent) = (cost, joined.column);
                }
            }
        }
    }
    edges
}
