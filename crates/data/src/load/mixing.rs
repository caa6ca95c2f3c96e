//! Keeps a subset or a block of examples that are sorted by class from being all of one class.

use std::collections::HashMap;

/// Fewer examples are often in order by chance.
const FEWEST_TO_TELL: usize = 8;
/// Its multiples fall evenly between 0 and 1, however many there are.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

/// If `chosen` is sorted by its `labels`, spreads each class evenly along it. Any stretch of it then has
/// each class's share, and a class keeps its own order.
pub fn mix_if_sorted(chosen: &mut [usize], labels: &[u32], will_be_cut: bool) {
    let mut sizes = HashMap::<u32, f64>::new();
    chosen.iter().for_each(|&index| *sizes.entry(labels[index]).or_default() += 1.0);
    let count = chosen.len() as f64;
    let runs = chosen.chunk_by(|&left, &right| labels[left] == labels[right]).count();
    let changes_by_chance = count - sizes.values().map(|size| size * size).sum::<f64>() / count;
    // Sorted parts that were joined, or a few wrong labels, still leave far fewer changes than chance does.
    let far = (0.4 * changes_by_chance).max(2.5 * count.sqrt());
    let is_sorted = runs == sizes.len() || (runs - 1) as f64 + far < changes_by_chance;
    if !is_sorted || runs == 1 || runs == chosen.len() {
        return;
    }
    if chosen.len() >= FEWEST_TO_TELL || will_be_cut {
        let mut seen = HashMap::<u32, f64>::new();
        let place = |&index: &usize| {
            let classes = seen.len() as f64;
            let rank = seen.entry(labels[index]).or_insert((classes * GOLDEN_RATIO).fract() - 1.0);
            *rank += 1.0;
            (*rank / sizes[&labels[index]], index)
        };
        let mut placed = Vec::from_iter(chosen.iter().map(place));
        placed.sort_by(|left, right| left.0.total_cmp(&right.0));
        chosen.iter_mut().zip(placed).for_each(|(slot, (_, index))| *slot = index);
    }
}
