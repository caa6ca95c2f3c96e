//! A softmax-weighted mean for each place, built up a tile at a time.

use fearless_simd::prelude::*;

use super::precision::Scorer;
use super::sums::{Single, Sum};
use super::tile::Tile;
use super::weight::Weigher;
use super::{Pack, VECTORS, pack};
use crate::simd::vector::exp2;
use crate::softmax::TOLERANCE;

/// How many octaves a weight may pass 1 before its place's top is raised.
const SLACK: f64 = 8.0;
/// The places that a [`Batch`] counts between flushes.
const BATCH: usize = 16;

/// At each place a sum of scores `s` weighs `2^((s - top)·unit)`.
pub struct Tally {
    tops: Vec<f64>,
    /// For each place: the sum of its weights, then a weighted sum for each channel.
    totals: Vec<f64>,
    stride: usize,
    unit: f64,
    /// Weights of fewer octaves are dropped.
    negligible: f64,
}

impl Tally {
    /// `stake` is the number of candidates for a place, times how far one can be from the mean.
    pub fn new(scorer: &Scorer, places: usize, channels: usize, stake: f64) -> Self {
        Self {
            tops: vec![scorer.floor(); places],
            totals: vec![0.0; places * (1 + channels)],
            stride: 1 + channels,
            unit: scorer.unit(),
            negligible: (TOLERANCE / 10.0 / stake).log2(),
        }
    }

    /// A tally that was counted elsewhere, and is good only for its means.
    pub fn of_totals(totals: &[f32], channels: usize) -> Self {
        let totals = totals.iter().map(|&total| total.into()).collect();
        Self { tops: Vec::new(), totals, stride: 1 + channels, unit: 0.0, negligible: f64::MIN }
    }

    /// Starts counting `tile`, for up to `places` places at a time.
    #[inline(always)]
    pub fn counter<'a, S: Simd, V: Sum<S>>(
        &'a mut self,
        tile: &Tile<S>,
        places: usize,
        pending: &'a mut Pending<S>,
    ) -> Counter<'a, S, V> {
        pending.places.resize(places.max(pending.places.len()), 0);
        pending.totals.resize(pending.places.len() * self.stride, S::f32s::splat(tile.simd, 0.0));
        Counter {
            simd: tile.simd,
            weigher: Weigher::new(tile, self.unit),
            unit: self.unit,
            negligible: V::splat(tile.simd, self.negligible / self.unit),
            slack: V::splat(tile.simd, SLACK / self.unit),
            tops: &mut self.tops,
            totals: &mut self.totals,
            pending_places: &mut pending.places,
            pending_totals: &mut pending.totals,
            pending: 0,
        }
    }

    /// The same for places that come in any order, each with `CHANNELS` values.
    #[inline(always)]
    pub fn batch<'a, S: Simd, V: Sum<S>, const CHANNELS: usize>(
        &'a mut self,
        tile: &Tile<S>,
        pending: &'a mut Pending<S>,
    ) -> Batch<'a, S, V, CHANNELS> {
        Batch { counter: self.counter(tile, BATCH, pending), seen: 0 }
    }

    /// The top of `place`, and the sum of its weights.
    #[inline(always)]
    pub fn mass(&self, place: usize) -> (f64, f64) {
        (self.tops[place], self.totals[place * self.stride])
    }

    /// Takes in a tally of other rows.
    pub fn merge(&mut self, other: &Self) {
        let totals = self.totals.chunks_mut(self.stride).zip(other.totals.chunks(self.stride));
        for ((top, &their_top), (ours, theirs)) in self.tops.iter_mut().zip(&other.tops).zip(totals)
        {
            let gap = (*top - their_top) * self.unit;
            let less = (-gap.abs().min(200.0)).exp2();
            let (keep, take) = if gap >= 0.0 { (1.0, less) } else { (less, 1.0) };
            *top = top.max(their_top);
            for (ours, theirs) in ours.iter_mut().zip(theirs) {
                *ours = *ours * keep + theirs * take;
            }
        }
    }

    /// Gives every place a weight of 1, so that merging such tallies averages their means.
    pub fn level_out(&mut self) {
        self.tops.fill(0.0);
        for totals in self.totals.chunks_mut(self.stride) {
            let share = totals[0].recip();
            totals.iter_mut().for_each(|total| *total *= share);
        }
    }

    /// The mean of each channel at each place.
    pub fn means(&self) -> Vec<f64> {
        let places = self.totals.chunks(self.stride);
        places.flat_map(|totals| totals[1..].iter().map(|total| total / totals[0])).collect()
    }
}

/// Totals that are still spread over lanes. Adding up lanes is slow to finish but little work, so
/// it runs in a loop of its own, where many such sums overlap.
pub struct Pending<S: Simd> {
    places: Vec<usize>,
    totals: Vec<S::f32s>,
}

impl<S: Simd> Default for Pending<S> {
    fn default() -> Self {
        Self { places: Vec::new(), totals: Vec::new() }
    }
}

/// Counts one tile into a tally. A place must be flushed before it is counted again.
pub struct Counter<'a, S: Simd, V> {
    simd: S,
    weigher: Weigher<S, V>,
    unit: f64,
    negligible: V,
    slack: V,
    tops: &'a mut [f64],
    totals: &'a mut [f64],
    pending_places: &'a mut [usize],
    pending_totals: &'a mut [S::f32s],
    pending: usize,
}

impl<S: Simd, V: Sum<S>> Counter<'_, S, V> {
    /// Counts rows whose scores at `place` are `sums`, and whose channels there are `values`.
    #[inline(always)]
    pub fn weigh(&mut self, place: usize, sums: Pack<V>, values: &[Pack<S::f32s>]) {
        let (simd, stride, top) = (self.simd, 1 + values.len(), &mut self.tops[place]);
        let best = best(sums);
        let lead = best - V::of_top(simd, *top);
        if !lead.any_above(self.negligible) {
            return;
        }
        if lead.any_above(self.slack) {
            let drop = (std::mem::replace(top, best.largest()) - *top) * self.unit;
            let kept = f64::from(exp2(simd, S::f32s::splat(simd, drop as f32))[0]);
            self.totals[place * stride..][..stride].iter_mut().for_each(|total| *total *= kept);
        }
        let weights = self.weigher.weights(sums, V::of_top(simd, *top));
        self.add(place, weights, values);
    }

    /// The rows' shares of the weight that a finished tally has at `place`, where they score `sums`.
    #[inline(always)]
    pub fn shares(&self, finished: &Tally, place: usize, sums: Pack<V>) -> Pack<Single<S>> {
        let (top, mass) = finished.mass(place);
        let weights = self.weigher.weights(sums, V::of_top(self.simd, top));
        pack!(v => Single(weights[v] * (mass as f32).recip()))
    }

    /// Counts rows with weights that are already final.
    #[inline(always)]
    pub fn add_shares(&mut self, place: usize, shares: Pack<Single<S>>, values: &[Pack<S::f32s>]) {
        self.add(place, pack!(v => shares[v].0), values);
    }

    #[inline(always)]
    fn add(&mut self, place: usize, weights: Pack<S::f32s>, values: &[Pack<S::f32s>]) {
        let stride = 1 + values.len();
        let totals = &mut self.pending_totals[self.pending * stride..][..stride];
        let mut mass = weights[0];
        for &weight in &weights[1..] {
            mass += weight;
        }
        totals[0] = mass;
        for (total, values) in totals[1..].iter_mut().zip(values) {
            let mut sum = weights[0] * values[0];
            for v in 1..VECTORS {
                sum = weights[v].mul_add(values[v], sum);
            }
            *total = sum;
        }
        self.pending_places[self.pending] = place;
        self.pending += 1;
    }

    #[inline(always)]
    pub fn flush(&mut self, channels: usize) {
        let (stride, places) = (1 + channels, &self.pending_places[..self.pending]);
        for (place, pending) in places.iter().zip(self.pending_totals.chunks_exact(stride)) {
            for (total, pending) in self.totals[place * stride..][..stride].iter_mut().zip(pending)
            {
                *total += f64::from(pending.reduce_sum());
            }
        }
        self.pending = 0;
    }
}

/// A counter that flushes itself.
pub struct Batch<'a, S: Simd, V, const CHANNELS: usize> {
    counter: Counter<'a, S, V>,
    seen: usize,
}

impl<'a, S: Simd, V: Sum<S>, const CHANNELS: usize> Batch<'a, S, V, CHANNELS> {
    /// The counter, with room for one more place.
    #[inline(always)]
    pub fn next_place(&mut self) -> &mut Counter<'a, S, V> {
        if self.seen.is_multiple_of(BATCH) {
            self.counter.flush(CHANNELS);
        }
        self.seen += 1;
        &mut self.counter
    }

    #[inline(always)]
    pub fn finish(mut self) {
        self.counter.flush(CHANNELS);
    }
}

#[inline(always)]
fn best<S: Simd, V: Sum<S>>(sums: Pack<V>) -> V {
    let mut best = sums[0];
    for &sum in &sums[1..] {
        best = best.larger(sum);
    }
    best
}
