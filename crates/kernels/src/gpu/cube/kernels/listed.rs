//! Precise scores and sums of a few rows for each query. Lists are `longest` apart, and `table` holds
//! `count` rows from `first`, each of so many `words`. Other rows are passed over.

use cubecl::prelude::*;

use super::{byte, sign};

/// The units that share a row, and those in a cube.
pub const LANES: usize = 32;
pub const UNITS: usize = 256;

#[cube]
fn unpack(word: u32, #[comptime] place: usize, #[comptime] bytes: bool) -> f32 {
    if comptime!(bytes) { f32::cast_from(byte(word, place)) } else { f32::reinterpret(word) }
}

/// Each listed row's product with its query's point. A point of bytes comes as four runs, one for each
/// place in a word.
#[cube(launch)]
pub fn rescore(
    receipt: &mut Array<u32>,
    table: &Array<u32>,
    points: &Array<f64>,
    lists: &Array<u32>,
    scores: &mut Array<f64>,
    first: usize,
    count: usize,
    words: usize,
    longest: usize,
    #[comptime] bytes: bool,
) {
    sign(receipt);
    let per_word = comptime!(if bytes { 4usize } else { 1usize });
    let (entry, lane) = (ABSOLUTE_POS / LANES, ABSOLUTE_POS % LANES);
    let row = lists[entry.min(lists.len() - 1)] as usize;
    let is_here = entry < lists.len() && row >= first && row < first + count;
    let mut sum = f64::new(0.0);
    if is_here {
        for word in range_stepped(lane, words, LANES) {
            let packed = table[(row - first) * words + word];
            #[unroll]
            for place in 0..per_word {
                let point = points[(entry / longest * per_word + place) * words + word];
                if comptime!(bytes) {
                    sum += point * f64::cast_from(byte(packed, place));
                } else {
                    sum += point * f64::cast_from(f32::reinterpret(packed));
                }
            }
        }
    }
    let mut sums = SharedMemory::<f64>::new(UNITS);
    sums[UNIT_POS as usize] = sum;
    sync_cube();
    if is_here && lane == 0 {
        for other in 1..LANES {
            sum += sums[UNIT_POS as usize + other];
        }
        scores[entry] = sum;
    }
}

/// Adds each listed row, less `origins` and times its weight, to `totals`, which are stale if `first` is 0.
#[cube(launch)]
pub fn add_listed(
    receipt: &mut Array<u32>,
    table: &Array<u32>,
    origins: &Array<f32>,
    lists: &Array<u32>,
    weights: &Array<f32>,
    totals: &mut Array<f32>,
    first: usize,
    count: usize,
    words: usize,
    longest: usize,
    #[comptime] bytes: bool,
) {
    sign(receipt);
    let per_word = comptime!(if bytes { 4usize } else { 1usize });
    let (query, word) = (ABSOLUTE_POS / words, ABSOLUTE_POS % words);
    if query * longest >= lists.len() {
        terminate!();
    }
    let mut sums = Array::<f32>::new(per_word);
    #[unroll]
    for place in 0..per_word {
        sums[place] = select(first == 0, 0.0, totals[ABSOLUTE_POS * per_word + place]);
    }
    let origin = if comptime!(bytes) { f32::new(0.0) } else { origins[word] };
    for entry in query * longest..(query + 1) * longest {
        let row = lists[entry] as usize;
        if row >= first && row < first + count {
            let packed = table[(row - first) * words + word];
            #[unroll]
            for place in 0..per_word {
                sums[place] += weights[entry] * (unpack(packed, place, bytes) - origin);
            }
        }
    }
    #[unroll]
    for place in 0..per_word {
        totals[ABSOLUTE_POS * per_word + place] = sums[place];
    }
}
