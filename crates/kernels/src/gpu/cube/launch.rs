//! Cuts a job into launches of the fused kernel, and reads back their tallies.

use std::f64::consts::LN_2;

use cubecl::prelude::*;
use cubecl::server::Handle;

use super::Blocks;
use super::kernel::{self, Form, PassLaunch};
use crate::local::{Group, Integers, Job, Shifts, Tally};
use crate::store::Values;

/// About how many candidates a unit adds up in `f32`, and how many images at most.
const CUBE_CANDIDATES: usize = 2048;
const CUBE_IMAGES: usize = 64;
/// More would leave each unit too few registers.
const MOST_UNITS: usize = 512;
const MOST_CUBES: usize = 1024;
/// The most pixels of one query that a launch scores, since a desktop resets a GPU that is busy for
/// seconds.
const LAUNCH_SCORES: usize = 1 << 30;

pub struct Sweeper<'a, R: Runtime> {
    blocks: &'a mut Blocks<R>,
    group: &'a Group<'a>,
    job: Job,
    integers: Integers,
    form: Form,
    units: usize,
}

/// An array on the device.
#[derive(Clone)]
struct Buffer(Handle, usize);

impl Buffer {
    fn of<R: Runtime, T: CubeElement>(client: &ComputeClient<R>, values: &[T]) -> Self {
        Self(client.create_from_slice(T::as_bytes(values)), values.len())
    }

    fn empty<R: Runtime, T>(client: &ComputeClient<R>, len: usize) -> Self {
        Self(client.empty(len * size_of::<T>()), len)
    }

    #[allow(unsafe_code)]
    fn arg<R: Runtime>(&self) -> ArrayArg<R> {
        // SAFETY: the handle was made to hold this many values, and kernels check their indices.
        unsafe { ArrayArg::from_raw_parts(self.0.clone(), self.1) }
    }

    fn read<R: Runtime, T: CubeElement + Numeric>(
        self,
        client: &ComputeClient<R>,
    ) -> Result<Vec<f64>, String> {
        let bytes = client.read_one(self.0).map_err(|error| error.to_string())?;
        Ok(T::from_bytes(&bytes)[..self.1]
            .iter()
            .map(|value| value.to_f64().unwrap_or(f64::NAN))
            .collect())
    }
}

impl<'a, R: Runtime> Sweeper<'a, R> {
    /// `None` if the job is too large for a cube, or needs precision that the device lacks.
    pub fn new(blocks: &'a mut Blocks<R>, group: &'a Group<'a>, job: Job) -> Option<Self> {
        let ([channels, height, width], integers) = (job.windows.shape, group.integers());
        let form = Form {
            channels,
            height,
            width,
            strip: if height * width > 1024 { 8 } else { 4 },
            bytes: matches!(group.table.values(), Values::Bytes(_)),
            wraps: job.shifts == Some(Shifts::Wrapped),
            spreads: false,
        };
        let units = (width * height.div_ceil(form.strip)).max(height * width.div_ceil(form.strip));
        let bytes_each =
            if integers.wide { 8 } else { 4 } + if job.shifts.is_none() { 4 } else { 0 };
        let properties = blocks.client.properties();
        let fits = units <= MOST_UNITS.min(properties.hardware.max_units_per_cube as usize)
            && 2 * height * form.pitch() * bytes_each + 64
                <= properties.hardware.max_shared_memory_size;
        let precise = !integers.wide
            || (form.bytes && properties.supports_type(i64::as_type_native_unchecked()));
        (fits && precise).then_some(Self { blocks, group, job, integers, form, units })
    }

    pub fn run(self) -> Result<Vec<Tally>, String> {
        if self.integers.wide {
            self.sweeps::<i64, i64>(f64::round)
        } else {
            self.sweeps::<f32, i32>(|real| real)
        }
    }

    fn sweeps<C: Numeric + CubeElement, S: Int + CubeElement>(
        mut self,
        round: fn(f64) -> f64,
    ) -> Result<Vec<Tally>, String> {
        let (Form { channels, height, width, .. }, size) = (self.form, self.job.windows.size.get());
        let queries = self.integers.curvatures.iter().zip(&self.integers.slopes);
        // The CPU's slopes have each row twice.
        let coefficients = queries.flat_map(|(curvature, slopes)| {
            [curvature].into_iter().chain(slopes.chunks(width * channels).step_by(2).flatten())
        });
        let coefficients = Vec::from_iter(coefficients.map(|&real| cast::<C>(round(real))));
        let coefficients = Buffer::of(&self.blocks.client, &coefficients);

        let places = self.integers.units.len() * height * width;
        let tallies =
            self.sweep::<C, S>(&coefficients, vec![(self.integers.floor, 0.0); places])?;
        if self.job.shifts.is_some() {
            return Ok(tallies);
        }
        let known = tallies.iter().flat_map(|tally| {
            (0..height * width).map(move |place| {
                let inside = place / width + size <= height && place % width + size <= width;
                let (top, mass) = tally.mass(place);
                (top, if inside { mass.recip() as f32 } else { 0.0 })
            })
        });
        self.form.spreads = true;
        self.sweep::<C, S>(&coefficients, known.collect())
    }

    /// Each shift of the image that some pixel can use, as rows and then columns.
    fn shifts(&self) -> Vec<u32> {
        let along = |len: usize| {
            let inside = len.saturating_sub(self.job.windows.size.get() - 1);
            (0..len).filter(move |&shift| match self.job.shifts {
                Some(Shifts::Wrapped) => true,
                Some(Shifts::Inside) => shift == 0 || shift.min(len - shift) < inside,
                Some(Shifts::None) | None => shift == 0,
            })
        };
        let pairs = along(self.form.height)
            .flat_map(|down| along(self.form.width).flat_map(move |right| [down, right]));
        pairs.map(|shift| shift as u32).collect()
    }

    /// `known` is a top and a share for each query and pixel.
    fn sweep<C: Numeric + CubeElement, S: Int + CubeElement>(
        &mut self,
        coefficients: &Buffer,
        known: Vec<(f64, f32)>,
    ) -> Result<Vec<Tally>, String> {
        let (client, table, form) = (self.blocks.client.clone(), self.group.table, self.form);
        let (pixels, stride, places) = (form.height * form.width, 1 + form.channels, known.len());
        let size = self.job.windows.size.get();
        let [before, after] = match self.job.shifts {
            Some(_) => [(size / 2).min(form.height.max(form.width)); 2],
            None => [0, size - 1],
        };
        let units = Buffer::of(
            &client,
            &Vec::from_iter(self.integers.units.iter().map(|unit| (unit * LN_2) as f32)),
        );
        let known_tops =
            Buffer::of(&client, &Vec::from_iter(known.iter().map(|one| cast::<S>(one.0))));
        let shares = Buffer::of(&client, &Vec::from_iter(known.iter().map(|one| one.1)));
        let shifts = Buffer::of(&client, &self.shifts());

        let per_cube = (CUBE_CANDIDATES / (shifts.1 / 2)).clamp(1, CUBE_IMAGES);
        let by_time = LAUNCH_SCORES / (per_cube * shifts.1 / 2 * pixels);
        let cubes =
            by_time.min(self.blocks.largest_buffer() / (4 * stride * places)).clamp(1, MOST_CUBES);
        let (block_rows, mut results) = (self.blocks.rows(form), Vec::new());
        for (index, start) in (0..table.rows()).step_by(block_rows).enumerate() {
            let rows = block_rows.min(table.rows() - start);
            let images =
                Buffer(self.blocks.get(table, form, index), rows * pixels * form.words_per_pixel());
            for first in (0..rows).step_by(cubes * per_cube) {
                let end = rows.min(first + cubes * per_cube);
                let cubes = (end - first).div_ceil(per_cube);
                let [tops, top] =
                    [cubes * places, places].map(|len| Buffer::empty::<R, S>(&client, len));
                let [totals, total] = [cubes * places, places]
                    .map(|len| Buffer::empty::<R, f32>(&client, len * stride));
                kernel::sweep::launch::<C, S, R>(
                    &client,
                    CubeCount::new_2d(cubes as u32, units.1 as u32),
                    CubeDim::new_1d(self.units as u32),
                    images.arg(),
                    coefficients.arg(),
                    units.arg(),
                    shifts.arg(),
                    known_tops.arg(),
                    shares.arg(),
                    tops.arg(),
                    totals.arg(),
                    PassLaunch::new(
                        first as u32,
                        end as u32,
                        per_cube as u32,
                        before as u32,
                        after as u32,
                        self.group.span.middle,
                    ),
                    form,
                );
                let count = CubeCount::new_1d((places * stride).div_ceil(64) as u32);
                kernel::merge::launch::<S, R>(
                    &client,
                    count,
                    CubeDim::new_1d(64),
                    units.arg(),
                    tops.arg(),
                    totals.arg(),
                    top.arg(),
                    total.arg(),
                    stride,
                );
                results.push((top, total));
            }
        }
        client.flush().map_err(|error| error.to_string())?;

        let mut tallies: Vec<Tally> = Vec::new();
        for (tops, totals) in results {
            let (tops, totals) = (tops.read::<R, S>(&client)?, totals.read::<R, f32>(&client)?);
            for (query, (tops, totals)) in
                tops.chunks(pixels).zip(totals.chunks(pixels * stride)).enumerate()
            {
                let part =
                    Tally::of_parts(tops.to_vec(), totals.to_vec(), self.integers.units[query]);
                match tallies.get_mut(query) {
                    Some(tally) => tally.merge(&part),
                    None => tallies.push(part),
                }
            }
        }
        // Every pixel has some weight, unless a launch failed without saying so.
        let weighed = |tally: &Tally| (0..pixels).all(|place| tally.mass(place).1 > 0.0);
        if tallies.iter().all(weighed) {
            Ok(tallies)
        } else {
            Err("a kernel left pixels undone".into())
        }
    }
}

/// For numbers that are known to fit.
fn cast<T: Numeric>(real: f64) -> T {
    <T as cubecl::num_traits::NumCast>::from(real).unwrap_or(T::from_int(0))
}
