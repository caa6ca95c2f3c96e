//! The fused kernel: scores, window sums, softmax and weighted mean, with nothing between them
//! written to the GPU's main memory.
//!
//! A cube takes one query through a few images. Each unit keeps a short column of the query's pixels
//! in registers, and the image is shifted cyclically under them, so every unit always has work.

use cubecl::prelude::*;

use super::{matches, sign, weight};
use crate::simd::vector::ROUNDER;

/// What a sweep finds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    /// Each pixel's mean.
    Means,
    /// Each window's total weight.
    Masses,
    /// Each pixel's mean, from the masses of the windows that cover it.
    Shares,
}

/// What a kernel is compiled for. A window's size is not, so a new one seldom costs a compilation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Form {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
    /// Pixels to a unit.
    pub strip: usize,
    /// The margin around an image in shared memory. No window reaches further.
    pub halo: usize,
    /// Whether a word of an image holds four channels, each plus 128, or one float.
    pub bytes: bool,
    /// Whether scores are `f32` and their sums `i32`.
    pub rounds: bool,
    /// Whether windows wrap around the query, or are cut off.
    pub wraps: bool,
    pub goal: Goal,
}

impl Form {
    pub fn words_per_pixel(self) -> usize {
        if self.bytes { self.channels.div_ceil(4) } else { self.channels }
    }

    pub fn tallied_channels(self) -> usize {
        if self.goal == Goal::Masses { 0 } else { self.channels }
    }

    pub fn units(self) -> usize {
        let Self { height, width, strip, .. } = self;
        (width * height.div_ceil(strip)).max(height * width.div_ceil(strip))
    }

    /// Whether each pixel of each unit is in the image.
    fn is_even(self) -> bool {
        self.height.is_multiple_of(self.strip) && self.width.is_multiple_of(self.strip)
    }

    /// Between the rows of scores, and between the rows of their sums across. Both are odd, so that a
    /// column meets each bank of shared memory once.
    fn pitches(self) -> (usize, usize) {
        ((self.width + 2 * self.halo + self.strip) | 1, self.width | 1)
    }

    /// The numbers that summing windows keeps in shared memory.
    pub fn room(self) -> usize {
        self.height * self.pitches().0
            + (self.height + 2 * self.halo + self.strip) * self.pitches().1
    }
}

/// Writes a top and totals for each part of the images, each query and each pixel.
///
/// `coefficients` holds each query's curvature and slopes, and `units` what a score of 1 is worth, in
/// nats. Windows reach `before` and `after` their pixel. For shares, `known_tops` go with `masses`.
/// Otherwise it is one number that is less than any sum.
#[cube(launch)]
pub fn sweep<C: Numeric, S: Numeric>(
    receipt: &mut Array<u32>,
    images: &Array<u32>,
    coefficients: &Array<C>,
    units: &Array<f32>,
    downs: &Array<u32>,
    rights: &Array<u32>,
    known_tops: &Array<S>,
    masses: &Array<f32>,
    tops: &mut Array<S>,
    totals: &mut Array<f32>,
    first_image: usize,
    end_image: usize,
    images_per_part: usize,
    before: usize,
    after: usize,
    #[comptime] form: Form,
) {
    sign(receipt);
    let channels = comptime!(form.channels);
    let height = comptime!(form.height);
    let width = comptime!(form.width);
    let strip = comptime!(form.strip);
    let stride = comptime!(form.tallied_channels() + 1);
    let pixels = comptime!(form.height * form.width);
    let spreads = comptime!(form.goal == Goal::Shares);
    let (part, query) = (CUBE_POS / units.len(), CUBE_POS % units.len());
    let (first_row, column) = (UNIT_POS as usize / width * strip, UNIT_POS as usize % width);

    let (own, unit) = (query * (1 + pixels * channels), units[query]);
    let curvature = coefficients[own];
    let mut slopes = Array::<C>::new(comptime!(strip * channels));
    let mut top = Array::<S>::new(strip);
    let mut share = Array::<f32>::new(strip);
    let mut total = Array::<f32>::new(comptime!(strip * stride));
    #[unroll]
    for step in 0..strip {
        // Past the last row, a unit repeats rows from the top, and its results are dropped.
        let row = (first_row + step) % height;
        let pixel = row * width + column;
        if comptime!(spreads) {
            let is_inside = row + after < height && column + after < width;
            top[step] = known_tops[query * pixels + pixel];
            share[step] = select(is_inside, 1.0 / masses[query * pixels + pixel], 0.0);
        } else {
            top[step] = known_tops[0];
        }
        #[unroll]
        for channel in 0..channels {
            slopes[step * channels + channel] = coefficients[own + 1 + pixel * channels + channel];
        }
        #[unroll]
        for index in 0..stride {
            total[step * stride + index] = 0.0;
        }
    }

    let mut values = Array::<f32>::new(comptime!(strip * channels));
    let mut sums = Array::<S>::new(strip);
    let mut weights = Array::<f32>::new(strip);
    let mut sum_room = zeroed::<S>(comptime!(form.room()));
    let mut share_room = zeroed::<f32>(comptime!(if spreads { form.room() } else { 1 }));
    let first_image = first_image + part * images_per_part;
    for image in first_image..end_image.min(first_image + images_per_part) {
        for down in 0..downs.len() {
            let down = downs[down] as usize;
            let mut matching_rows = 0u32;
            #[unroll]
            for step in 0..strip {
                let row_matches =
                    matches(first_row + step, down, before, height, comptime!(form.wraps));
                matching_rows |= u32::cast_from(row_matches) << step as u32;
            }
            for right in 0..rights.len() {
                let right = rights[right] as usize;
                let start = image * pixels + (column + right) % width;
                #[unroll]
                for step in 0..strip {
                    let pixel = start + (first_row + step + down) % height * width;
                    let mut score =
                        C::from_int(comptime!(if form.rounds { ROUNDER as i64 } else { 0 }));
                    #[unroll]
                    for channel in 0..channels {
                        let (u, real) = read::<C>(images, pixel, channel, form);
                        score += u * (curvature * u + slopes[step * channels + channel]);
                        values[step * channels + channel] = real;
                    }
                    if comptime!(form.rounds) {
                        sums[step] = S::reinterpret(score)
                            - S::from_int(comptime!(ROUNDER.to_bits() as i64));
                    } else {
                        sums[step] = S::cast_from(score);
                    }
                }
                sum_windows::<S>(&mut sums, &mut sum_room, before, after, form);

                if comptime!(spreads) {
                    #[unroll]
                    for step in 0..strip {
                        weights[step] = share[step] * weight::<S>(sums[step] - top[step], unit);
                    }
                    sum_windows::<f32>(&mut weights, &mut share_room, after, before, form);
                    #[unroll]
                    for step in 0..strip {
                        count(&mut total, &values, weights[step], step, form);
                    }
                } else if matches(column, right, before, width, comptime!(form.wraps)) {
                    #[unroll]
                    for step in 0..strip {
                        if matching_rows & (1u32 << step as u32) != 0 {
                            if sums[step] > top[step] {
                                let kept = weight::<S>(top[step] - sums[step], unit);
                                top[step] = sums[step];
                                #[unroll]
                                for index in 0..stride {
                                    total[step * stride + index] *= kept;
                                }
                            }
                            count(
                                &mut total,
                                &values,
                                weight::<S>(sums[step] - top[step], unit),
                                step,
                                form,
                            );
                        }
                    }
                }
            }
        }
    }

    #[unroll]
    for step in 0..strip {
        if first_row + step < height {
            let place = CUBE_POS * pixels + (first_row + step) * width + column;
            tops[place] = top[step];
            #[unroll]
            for index in 0..stride {
                totals[place * stride + index] = total[step * stride + index];
            }
        }
    }
}

#[cube]
fn zeroed<T: Numeric>(#[comptime] len: usize) -> SharedMemory<T> {
    let mut room = SharedMemory::<T>::new(len);
    for index in range_stepped(UNIT_POS as usize, len, CUBE_DIM as usize) {
        room[index] = T::from_int(0);
    }
    sync_cube();
    room
}

/// One value of an image, to score and to average. Its place is taken modulo the image's sides, so it needs
/// no check, which would cost a quarter of the registers.
#[cube]
fn read<C: Numeric>(
    images: &Array<u32>,
    pixel: usize,
    #[comptime] channel: usize,
    #[comptime] form: Form,
) -> (C, f32) {
    let words = pixel * comptime!(form.words_per_pixel());
    if comptime!(form.bytes) {
        let raised = (images.read_unchecked(words + comptime!(channel / 4))
            >> comptime!(channel as u32 % 4 * 8))
            & 0xFF;
        // A GPU converts numbers eight times more slowly than it adds them. These are the bits of 2^23.
        let real = f32::reinterpret(raised | 0x4B00_0000u32) - 8_388_736.0;
        let own = if comptime!(form.rounds) {
            C::cast_from(real)
        } else {
            C::cast_from(i32::reinterpret(raised) - 128)
        };
        (own, real)
    } else {
        let real = f32::reinterpret(images.read_unchecked(words + channel));
        (C::cast_from(real), real)
    }
}

#[cube]
fn count(
    total: &mut Array<f32>,
    values: &Array<f32>,
    own: f32,
    #[comptime] step: usize,
    #[comptime] form: Form,
) {
    let channels = comptime!(form.tallied_channels());
    total[comptime!(step * (1 + channels))] += own;
    #[unroll]
    for channel in 0..channels {
        total[comptime!(step * (1 + channels) + 1) + channel] +=
            own * values[comptime!(step * channels) + channel];
    }
}

/// Replaces each unit's `own` pixels by the sums of the windows around them.
#[cube]
fn sum_windows<T: Numeric>(
    own: &mut Array<T>,
    room: &mut SharedMemory<T>,
    before: usize,
    after: usize,
    #[comptime] form: Form,
) {
    let height = comptime!(form.height);
    let width = comptime!(form.width);
    let strip = comptime!(form.strip);
    let halo = comptime!(form.halo);
    let pitch = comptime!(form.pitches().0);
    let across_pitch = comptime!(form.pitches().1);
    let across = comptime!(height * pitch + halo * across_pitch);
    let unit = small(UNIT_POS as usize);
    let (first_row, column) = (unit / width * strip, unit % width);
    let (row, first_column) = (unit % height, unit / height * strip);
    #[unroll]
    for step in 0..strip {
        if first_row + step < height || comptime!(form.is_even()) {
            put::<T>(
                room,
                (first_row + step) * pitch + halo,
                column,
                own[step],
                1usize,
                width,
                form,
            );
        }
    }
    sync_cube();
    slide::<T>(
        own,
        room,
        row * pitch + halo + first_column.min(width) - before,
        before + after + 1,
        1usize,
        strip,
    );
    #[unroll]
    for step in 0..strip {
        if first_column + step < width || comptime!(form.is_even()) {
            put::<T>(
                room,
                across + first_column + step,
                row,
                own[step],
                across_pitch,
                height,
                form,
            );
        }
    }
    sync_cube();
    let start = across + first_row.min(height) * across_pitch + column - before * across_pitch;
    slide::<T>(own, room, start, before + after + 1, across_pitch, strip);
}

/// Writes place `at` of a line of `len` places from `base`, and its copies in the halo if windows wrap.
#[cube]
fn put<T: Numeric>(
    room: &mut SharedMemory<T>,
    base: usize,
    at: usize,
    own: T,
    #[comptime] gap: usize,
    #[comptime] len: usize,
    #[comptime] form: Form,
) {
    room[base + at * gap] = own;
    if comptime!(form.wraps) {
        if at < comptime!(form.halo) {
            room[base + (at + len) * gap] = own;
        }
        if at + comptime!(form.halo) >= len {
            room[base + at * gap - comptime!(len * gap)] = own;
        }
    }
}

/// Sums a `strip` of windows of `size` places, the first of them from `start`.
#[cube]
fn slide<T: Numeric>(
    sums: &mut Array<T>,
    room: &SharedMemory<T>,
    start: usize,
    size: usize,
    #[comptime] gap: usize,
    #[comptime] strip: usize,
) {
    let (start, mut sum) = (small(start), T::from_int(0));
    for place in 0..size {
        sum += room[start + place * gap];
    }
    sums[0] = sum;
    let end = small(start + size * gap);
    #[unroll]
    for step in 1..strip {
        sum += room[end + (step - 1) * gap] - room[start + (step - 1) * gap];
        sums[step] = sum;
    }
}

/// An `index` into shared memory, in a form that shows the compiler that adding to it cannot overflow. It
/// then keeps one address for a whole strip, and not one for each pixel.
#[cube]
fn small(index: usize) -> usize {
    index & 0xFFFF
}
