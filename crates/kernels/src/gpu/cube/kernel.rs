//! The fused kernel: scores, window sums, softmax and weighted mean, with nothing between them
//! written to the GPU's main memory.
//!
//! A cube takes one query through a few images. Each unit keeps a short column of the query's pixels
//! in registers, and the image is shifted cyclically under them, so every unit always has work.

use cubecl::prelude::*;

/// What a kernel is compiled for. A window's size is not, so a new one costs no compilation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Form {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
    /// Pixels to a unit.
    pub strip: usize,
    /// Whether a word of an image holds four channels, or one float.
    pub bytes: bool,
    /// Whether windows wrap around the query, or are cut off.
    pub wraps: bool,
    /// Whether it spreads known shares over the pixels, in place of weighing the windows.
    pub spreads: bool,
}

impl Form {
    pub fn words_per_pixel(self) -> usize {
        if self.bytes { self.channels.div_ceil(4) } else { self.channels }
    }

    /// Between rows in shared memory. It is odd, so that a column meets each bank once.
    pub fn pitch(self) -> usize {
        self.width | 1
    }
}

/// The numbers that change from launch to launch.
#[derive(CubeLaunch, CubeType)]
pub struct Pass {
    pub first_image: u32,
    pub end_image: u32,
    pub images_per_cube: u32,
    /// How far a window reaches from its pixel.
    pub before: u32,
    pub after: u32,
    /// What bytes count from.
    pub middle: f32,
}

/// Makes a float total whole. See `vector::ROUNDER`.
const ROUNDER: i64 = 3 << 22;

/// Writes a top and totals for each cube, query and pixel.
///
/// `coefficients` holds each query's curvature and slopes, and `units` what a score of 1 is worth, in
/// nats. `shifts` holds pairs. `known_tops` are where tops start, and to spread, what `shares` go with.
#[cube(launch)]
#[allow(clippy::too_many_arguments, reason = "a kernel's buffers are its arguments")]
pub fn sweep<C: Numeric, S: Int>(
    images: &Array<u32>,
    coefficients: &Array<C>,
    units: &Array<f32>,
    shifts: &Array<u32>,
    known_tops: &Array<S>,
    shares: &Array<f32>,
    tops: &mut Array<S>,
    totals: &mut Array<f32>,
    pass: Pass,
    #[comptime] form: Form,
) {
    let channels = comptime!(form.channels);
    let height = comptime!(form.height);
    let width = comptime!(form.width);
    let strip = comptime!(form.strip);
    let stride = comptime!(form.channels + 1);
    let pixels = comptime!(form.height * form.width);
    let (query, unit) = (CUBE_POS_Y as usize, units[CUBE_POS_Y as usize]);
    let (first_row, column) = (UNIT_POS as usize / width * strip, UNIT_POS as usize % width);
    let (before, after) = (pass.before as usize, pass.after as usize);

    let own = query * (1 + pixels * channels);
    let curvature = coefficients[own];
    let mut slopes = Array::<C>::new(comptime!(strip * channels));
    let mut top = Array::<S>::new(strip);
    let mut share = Array::<f32>::new(strip);
    let mut total = Array::<f32>::new(comptime!(strip * stride));
    #[unroll]
    for step in 0..strip {
        // Past the last row, a unit repeats rows from the top, and its results are dropped.
        let pixel = (first_row + step) % height * width + column;
        top[step] = known_tops[query * pixels + pixel];
        share[step] = shares[query * pixels + pixel];
        total[step * stride] = 0.0;
        #[unroll]
        for channel in 0..channels {
            slopes[step * channels + channel] = coefficients[own + 1 + pixel * channels + channel];
            total[step * stride + 1 + channel] = 0.0;
        }
    }

    let mut values = Array::<f32>::new(comptime!(strip * channels));
    let mut sums = Array::<S>::new(strip);
    let mut weights = Array::<f32>::new(strip);
    let mut sum_room = SharedMemory::<S>::new(comptime!(2 * height * form.pitch()));
    let mut share_room = SharedMemory::<f32>::new(comptime!(if form.spreads {
        2 * height * form.pitch()
    } else {
        1
    }));
    let first_image = pass.first_image + CUBE_POS_X * pass.images_per_cube;
    for image in first_image..pass.end_image.min(first_image + pass.images_per_cube) {
        for shift in 0..shifts.len() / 2 {
            let (down, right) = (shifts[2 * shift] as usize, shifts[2 * shift + 1] as usize);
            #[unroll]
            for step in 0..strip {
                let pixel = (first_row + step + down) % height * width + (column + right) % width;
                let mut score = C::from_int(ROUNDER);
                #[unroll]
                for channel in 0..channels {
                    let value =
                        read(images, image as usize * pixels + pixel, pass.middle, channel, form);
                    let u = C::cast_from(value);
                    score += u * (curvature * u + slopes[step * channels + channel]);
                    values[step * channels + channel] = value;
                }
                sums[step] = S::cast_from(score) - S::from_int(ROUNDER);
            }
            sum_windows::<S>(&mut sums, &mut sum_room, before, after, form);

            #[unroll]
            for step in 0..strip {
                weights[step] = 0.0;
                if comptime!(form.spreads) {
                    weights[step] = share[step] * weight::<S>(sums[step] - top[step], unit);
                } else if matches(first_row + step, down, before, height, comptime!(form.wraps))
                    && matches(column, right, before, width, comptime!(form.wraps))
                {
                    if sums[step] > top[step] {
                        let kept = weight::<S>(top[step] - sums[step], unit);
                        top[step] = sums[step];
                        #[unroll]
                        for index in 0..stride {
                            total[step * stride + index] *= kept;
                        }
                    }
                    weights[step] = weight::<S>(sums[step] - top[step], unit);
                }
            }
            if comptime!(form.spreads) {
                sum_windows::<f32>(&mut weights, &mut share_room, after, before, form);
            }
            #[unroll]
            for step in 0..strip {
                total[step * stride] += weights[step];
                #[unroll]
                for channel in 0..channels {
                    total[step * stride + 1 + channel] +=
                        weights[step] * values[step * channels + channel];
                }
            }
        }
    }

    let first_place = (CUBE_POS_X as usize * units.len() + query) * pixels;
    #[unroll]
    for step in 0..strip {
        if first_row + step < height {
            let place = first_place + (first_row + step) * width + column;
            tops[place] = top[step];
            #[unroll]
            for index in 0..stride {
                totals[place * stride + index] = total[step * stride + index];
            }
        }
    }
}

/// Merges the cubes' results for each query and pixel.
#[cube(launch)]
pub fn merge<S: Int>(
    units: &Array<f32>,
    tops: &Array<S>,
    totals: &Array<f32>,
    merged_tops: &mut Array<S>,
    merged_totals: &mut Array<f32>,
    #[comptime] stride: usize,
) {
    let (place, places) = (ABSOLUTE_POS / stride, merged_tops.len());
    if place < places {
        let unit = units[place / (places / units.len())];
        let mut top = tops[place];
        for part in 1..tops.len() / places {
            if tops[part * places + place] > top {
                top = tops[part * places + place];
            }
        }
        let mut total = 0.0f32;
        for part in 0..tops.len() / places {
            let kept = weight::<S>(tops[part * places + place] - top, unit);
            total += kept * totals[part * places * stride + ABSOLUTE_POS];
        }
        merged_totals[ABSOLUTE_POS] = total;
        if ABSOLUTE_POS == place * stride {
            merged_tops[place] = top;
        }
    }
}

#[cube]
fn read(
    images: &Array<u32>,
    pixel: usize,
    middle: f32,
    #[comptime] channel: usize,
    #[comptime] form: Form,
) -> f32 {
    let words = pixel * comptime!(form.words_per_pixel());
    if comptime!(form.bytes) {
        let word = images[words + comptime!(channel / 4)];
        f32::cast_from((word >> comptime!(channel as u32 % 4 * 8)) & 0xFF) - middle
    } else {
        f32::reinterpret(images[words + channel])
    }
}

/// For a gap of at most zero.
#[cube]
fn weight<S: Int>(gap: S, unit: f32) -> f32 {
    (f32::cast_from(gap) * unit).max(-60.0).exp()
}

/// Whether, along one side, the query's window at `at` may meet the image's at `at + shift`.
#[cube]
fn matches(
    at: usize,
    shift: usize,
    radius: usize,
    #[comptime] len: usize,
    #[comptime] wraps: bool,
) -> bool {
    let other = (at + shift) % len;
    let other_inside = other >= radius && other + radius < len;
    if comptime!(wraps) {
        other_inside
    } else {
        shift == 0 || (other_inside && at >= radius && at + radius < len)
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
    let pitch = comptime!(form.pitch());
    let unit = UNIT_POS as usize;
    let (first_row, column) = (unit / width * strip, unit % width);
    let (row, first_column) = (unit % height, unit / height * strip);
    #[unroll]
    for step in 0..strip {
        if first_row + step < height {
            room[(first_row + step) * pitch + column] = own[step];
        }
    }
    sync_cube();
    slide::<T>(own, room, row * pitch, first_column, before, after, 1usize, width, form);
    #[unroll]
    for step in 0..strip {
        if first_column + step < width {
            room[(height + row) * pitch + first_column + step] = own[step];
        }
    }
    sync_cube();
    slide::<T>(own, room, height * pitch + column, first_row, before, after, pitch, height, form);
}

/// Sums the windows around a strip of places from `first`, on the line of `len` places from `base`.
#[cube]
#[allow(clippy::too_many_arguments, reason = "a line has no type of its own in a kernel")]
fn slide<T: Numeric>(
    sums: &mut Array<T>,
    room: &SharedMemory<T>,
    base: usize,
    first: usize,
    before: usize,
    after: usize,
    #[comptime] gap: usize,
    #[comptime] len: usize,
    #[comptime] form: Form,
) {
    // Places count from `len` before the line, so that none is negative.
    let (start, end) = (first + len - before.min(len), first + len + after + 1);
    let low = comptime!(if form.wraps { 0 } else { len });
    let high = comptime!(if form.wraps { 4 * len + form.strip } else { 2 * len });
    let mut sum = T::from_int(0);
    for place in start.max(low)..end.min(high) {
        sum += room[base + place % len * gap];
    }
    sums[0] = sum;
    #[unroll]
    for step in 1..comptime!(form.strip) {
        let (leaving, entering) = (start + step - 1, end + step - 1);
        if leaving >= low && leaving < high {
            sum -= room[base + leaving % len * gap];
        }
        if entering < high {
            sum += room[base + entering % len * gap];
        }
        sums[step] = sum;
    }
}
