//! From products to coarse scores, and from those to lists of rows or to digits of weights.

use cubecl::prelude::*;

use super::{sign, weight};
use crate::softmax::PADDING;

/// The words that [`survey`] writes before its list.
pub const HEADER: usize = 6;
/// The floats that describe a query: see `asked` in the host's `judge.rs`.
const ASKED: usize = 6;
/// The whole numbers that do: its index, its top or 0, and its first digit and the end of them.
const PLACES: usize = 4;

/// Adds each query's digits' `products` with `count` rows from `first` to its `scores`. If they are
/// `fresh`, they start from the rows' penalties. A negative shortfall rules a row out.
#[cube(launch)]
pub fn add_scores<P: Numeric>(
    receipt: &mut Array<u32>,
    products: &Array<P>,
    steps: &Array<f32>,
    places: &Array<u32>,
    asked: &Array<f32>,
    radii: &Array<f32>,
    shortfalls: &Array<f32>,
    scores: &mut Array<f32>,
    first: usize,
    count: usize,
    stride: usize,
    fresh: usize,
) {
    sign(receipt);
    let (query, column, rows) = (ABSOLUTE_POS / count, ABSOLUTE_POS % count, radii.len() / 2);
    if query < places.len() / PLACES {
        let (row, own) = (first + column, query * PLACES);
        let at = places[own] as usize * rows + row;
        let mut score = 0.0f32;
        for digit in places[own + 2] as usize..places[own + 3] as usize {
            score += steps[digit] * f32::cast_from(products[digit * stride + column]);
        }
        if fresh == 0 {
            score += scores[at];
        } else {
            let shortfall = shortfalls[row.min(shortfalls.len() - 1)];
            score +=
                asked[query * ASKED] * radii[rows + row] - asked[query * ASKED + 1] * shortfall;
            score = select(shortfall < 0.0, f32::new(PADDING), score);
        }
        scores[at] = score;
    }
}

/// A cube to a query. It finds the rows that can matter, lists them if the query's share of `found` has
/// room, and measures the weights. `bests` is scratch, with at least a top's worth for each query.
#[cube(launch)]
pub fn survey(
    receipt: &mut Array<u32>,
    scores: &Array<f32>,
    places: &Array<u32>,
    asked: &Array<f32>,
    radii: &Array<f32>,
    bests: &mut Array<u32>,
    found: &mut Array<u32>,
    #[comptime] units: usize,
) {
    sign(receipt);
    let (query, unit, rows) = (CUBE_POS, UNIT_POS as usize, radii.len() / 2);
    let (groups, room) = (bests.len() / CUBE_COUNT, found.len() / CUBE_COUNT);
    let (start, top) = (places[query * PLACES] as usize * rows, places[query * PLACES + 1]);
    let (error, gain) = (asked[query * ASKED + 2], asked[query * ASKED + 3]);
    let mut floats = SharedMemory::<f32>::new(units);
    let mut counts = SharedMemory::<u32>::new(units);

    // Each group's best is truly reached, so the k-th of them is no better than the k-th row.
    let mut peak = f32::new(PADDING);
    let mut highest = f32::new(PADDING);
    for group in range_stepped(unit, groups, units) {
        let mut best = f32::new(1.5 * PADDING);
        for row in range_stepped(group, rows, groups) {
            best = best.max(fma(-error, radii[row], scores[start + row]));
            highest = highest.max(scores[start + row]);
        }
        bests[query * groups + group] = ordered(best);
        peak = peak.max(best);
    }
    let peak = reduce::<f32>(&mut floats, peak, true, units);
    let highest = reduce::<f32>(&mut floats, highest, true, units);
    let mut floor = peak - asked[query * ASKED + 4];
    if top > 0 {
        let mut last_kept = 0u32;
        for bit in 0..32u32 {
            let tried = last_kept | (0x8000_0000u32 >> bit);
            let mut above = 0u32;
            for group in range_stepped(unit, groups, units) {
                above += u32::cast_from(bests[query * groups + group] >= tried);
            }
            last_kept =
                select(reduce::<u32>(&mut counts, above, false, units) >= top, tried, last_kept);
        }
        floor = floor.max(unordered(last_kept));
    }
    floor -= asked[query * ASKED + 5];

    let mut count = 0u32;
    let mut latest = unit;
    let mut sums = Array::<f32>::new(4usize);
    #[unroll]
    for index in 0..4usize {
        sums[index] = 0.0;
    }
    for row in range_stepped(unit, rows, units) {
        let (score, radius) = (scores[start + row], radii[row]);
        let upper = fma(error, radius, score);
        count += u32::cast_from(upper >= floor);
        latest = select(upper >= floor, row, latest);
        let logit = ((score - highest) * gain).max(-44.0);
        let (plain, most) =
            (weight::<f32>(logit, 1.0), weight::<f32>(((upper - peak) * gain).min(22.0), 1.0));
        sums[0] += plain;
        sums[1] += plain * logit;
        sums[2] += most;
        sums[3] += most * radius * radius;
    }
    let all = reduce::<u32>(&mut counts, count, false, units);
    #[unroll]
    for index in 0..4usize {
        let sum = reduce::<f32>(&mut floats, sums[index], false, units);
        if unit == 0 {
            found[query * room + 2 + index] = u32::reinterpret(sum);
        }
    }
    if unit == 0 {
        found[query * room] = all;
        found[query * room + 1] = u32::reinterpret(highest);
    }

    counts[unit] = count;
    sync_cube();
    if count > 0 && HEADER + all as usize <= room {
        let mut next = query * room + HEADER;
        for earlier in 0..unit {
            next += counts[earlier] as usize;
        }
        for row in range_stepped(select(count == 1, latest, unit), latest + 1, units) {
            if fma(error, radii[row], scores[start + row]) >= floor {
                found[next] = row as u32;
                next += 1;
            }
        }
    }
}

/// The largest of the units' `own` numbers, or their sum.
#[cube]
fn reduce<T: Numeric>(
    room: &mut SharedMemory<T>,
    own: T,
    #[comptime] largest: bool,
    #[comptime] units: usize,
) -> T {
    let unit = UNIT_POS as usize;
    room[unit] = own;
    sync_cube();
    for round in 0..comptime!(units.ilog2() as usize) {
        let half = comptime!(units / 2).runtime() >> round;
        if unit < half {
            let (ours, theirs) = (room[unit], room[unit + half]);
            room[unit] = if comptime!(largest) {
                select(theirs > ours, theirs, ours)
            } else {
                ours + theirs
            };
        }
        sync_cube();
    }
    let result = room[0];
    sync_cube();
    result
}

/// A whole number that sorts as the float does.
#[cube]
fn ordered(real: f32) -> u32 {
    let bits = u32::reinterpret(real);
    bits ^ select(bits >= 0x8000_0000u32, 0xFFFF_FFFFu32, 0x8000_0000u32)
}

#[cube]
fn unordered(key: u32) -> f32 {
    f32::reinterpret(key ^ select(key >= 0x8000_0000u32, 0x8000_0000u32, 0xFFFF_FFFFu32))
}

/// Writes rows of `words` for the queries with these `indices`: their weights as floats, or rounded at
/// random to so many `digits`, lowest first. `scales` holds each one's highest score and its gain.
#[cube(launch)]
pub fn weigh(
    receipt: &mut Array<u32>,
    scores: &Array<f32>,
    indices: &Array<u32>,
    scales: &Array<f32>,
    weights: &mut Array<u32>,
    rows: usize,
    words: usize,
    digits: usize,
    #[comptime] bytes: bool,
) {
    sign(receipt);
    let (query, word) = (ABSOLUTE_POS / words, ABSOLUTE_POS % words);
    if query >= indices.len() {
        terminate!();
    }
    let (start, highest, gain) =
        (indices[query] as usize * rows, scales[2 * query], scales[2 * query + 1]);
    if comptime!(bytes) {
        let heaviest = 127u32 << (8 * (digits as u32 - 1));
        let mut wholes = Array::<u32>::new(4usize);
        #[unroll]
        for place in 0..4usize {
            let row = 4 * word + place;
            let own = weight::<f32>(scores[start + row.min(rows - 1)] - highest, gain);
            let whole = u32::cast_from(own * f32::cast_from(heaviest) + uniform(row as u32));
            wholes[place] = select(row < rows, whole.min(heaviest), 0u32);
        }
        for digit in 0..digits {
            let mut packed = 0u32;
            #[unroll]
            for place in 0..4usize {
                packed |= (wholes[place] & 0xFF) << (8 * place as u32);
                wholes[place] = (wholes[place] + 128) >> 8;
            }
            weights[(query * digits + digit) * words + word] = packed;
        }
    } else {
        let own = weight::<f32>(scores[start + word.min(rows - 1)] - highest, gain);
        weights[ABSOLUTE_POS] = select(word < rows, u32::reinterpret(own), 0u32);
    }
}

/// A number from 0 to 1 that `seed` fixes.
#[cube]
fn uniform(seed: u32) -> f32 {
    let mut bits = seed + 1;
    #[unroll]
    for _ in 0..3usize {
        bits = (bits ^ (bits >> 16)) * 0x045D_9F3Bu32;
    }
    f32::cast_from(bits >> 8) / 16_777_216.0
}

/// Adds the `products` of each query's digits to its row of `totals`, which are stale if `fresh`.
#[cube(launch)]
pub fn add_totals<P: Numeric>(
    receipt: &mut Array<u32>,
    products: &Array<P>,
    totals: &mut Array<f32>,
    width: usize,
    digits: usize,
    fresh: usize,
) {
    sign(receipt);
    if ABSOLUTE_POS < totals.len() {
        let last = (ABSOLUTE_POS / width * digits + digits - 1) * width + ABSOLUTE_POS % width;
        let mut total = 0.0f32;
        for digit in 0..digits {
            total = 256.0 * total + f32::cast_from(products[last - digit * width]);
        }
        if fresh == 0 {
            total += totals[ABSOLUTE_POS];
        }
        totals[ABSOLUTE_POS] = total;
    }
}
