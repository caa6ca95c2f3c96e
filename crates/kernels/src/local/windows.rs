//! Each pixel weighs the centres of windows by how well they match the window around it.

use std::num::NonZeroUsize;

use fearless_simd::prelude::*;
use ndarray::{Array2, ArrayView2};

use super::Pack;
use super::precision::{Coefficients, Scorer, Sum, Terms};
use super::slider::{Side, Slider};
use super::sweep::{Layout, Scratch, Sweep, task_rows, with_precision};
use super::tally::{Pending, Tally};
use super::tile::Tile;
use crate::{Error, Softmax, Table};

/// Square windows on rows that are images.
#[derive(Debug, Clone, Copy)]
pub struct Windows {
    /// `[channels, height, width]`.
    pub shape: [usize; 3],
    /// The side of a window.
    pub size: NonZeroUsize,
}

/// The positions in the table's images that a pixel's window is matched with.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shifts {
    /// Its own. Windows are cut off at the border.
    None,
    /// Along each side where it lies inside the image, any that does too; else its own.
    Inside,
    /// Any that lies wholly inside. The query wraps around.
    Wrapped,
}

/// A mean over windows, for a device.
#[derive(Clone, Copy)]
#[cfg_attr(not(any(feature = "cuda", feature = "wgpu")), expect(dead_code))]
pub struct Job {
    pub windows: Windows,
    /// `None` for [`Table::patch_mean`].
    pub shifts: Option<Shifts>,
}

impl Table {
    /// For each pixel, the weighted mean of the centres of the windows that `shifts` offers, each
    /// scored on its own values alone. Each value is within [`TOLERANCE`](crate::TOLERANCE).
    ///
    /// The size must be odd, and with [`Shifts::Wrapped`] it must fit in the image.
    ///
    /// # Shapes
    /// `queries` and the result are `[queries, width]`.
    pub fn window_mean(
        &self,
        queries: ArrayView2<f32>,
        softmax: Softmax,
        windows: Windows,
        shifts: Shifts,
    ) -> Result<Array2<f32>, Error> {
        windows.check(self, true, shifts == Shifts::Wrapped)?;
        let [_, height, width] = windows.shape;
        let [rows, columns] = [height, width].map(|len| shifts.along(len, windows.size.get() / 2));
        let sweep = Centres { shape: windows.shape, rows, columns };
        let tasks = self.offload.fused.is_none().then(|| self.rows().div_ceil(task_rows(&sweep)));
        let layout = Layout { mixes_columns: sweep.candidates_per_row() > 1, ..windows.layout() };
        self.local_means(queries, softmax, &layout, tasks, |group| {
            group.fused_or(Job { windows, shifts: Some(shifts) }, || group.tally(&sweep))
        })
    }
}

impl Windows {
    pub(super) fn check(self, table: &Table, odd: bool, inside: bool) -> Result<(), Error> {
        let ([_, height, width], size) = (self.shape, self.size.get());
        let values = self.shape.into_iter().fold(1, usize::saturating_mul);
        if values != table.width() {
            return Err(Error::Width { expected: table.width(), found: values });
        }
        if (odd && size.is_multiple_of(2)) || (inside && size > height.min(width)) {
            return Err(Error::Parameter { name: "the window's size", value: size as f64 });
        }
        Ok(())
    }

    /// A pixel's channels lie together. Each row of slopes comes twice, so that it can wrap.
    pub(super) fn layout(self) -> Layout {
        let ([channels, height, width], size) = (self.shape, self.size.get());
        let pixels = height * width;
        let slope_column = |index: usize| {
            let (twice, channel) = (index / channels, index % channels);
            channel * pixels + twice / (2 * width) * width + twice % width
        };
        Layout {
            slots: (0..channels * pixels).map(|n| n % pixels * channels + n / pixels).collect(),
            slope_columns: (0..2 * channels * pixels).map(slope_column).collect(),
            terms: Some(Terms { pixels: size.min(height) * size.min(width), channels }),
            mixes_columns: false,
        }
    }
}

/// One way to lay the query over an image, along one side.
#[derive(Clone, Copy)]
pub struct Overlap {
    /// Where the shared part starts in the query, and in the image.
    pub query: usize,
    pub image: usize,
    pub side: Side,
}

impl Shifts {
    fn along(self, len: usize, radius: usize) -> Vec<Overlap> {
        let overlap = |query, image, len, radius, padding| Overlap {
            query,
            image,
            side: Side { len, size: 2 * radius + 1, padding },
        };
        let in_place = overlap(0, 0, len, radius.min(len), radius.min(len));
        let shifted = (1..len.saturating_sub(2 * radius)).flat_map(|shift| {
            [overlap(shift, 0, len - shift, radius, 0), overlap(0, shift, len - shift, radius, 0)]
        });
        match self {
            Self::None => vec![in_place],
            Self::Inside => [in_place].into_iter().chain(shifted).collect(),
            Self::Wrapped => (0..len).map(|shift| overlap(shift, 0, len, radius, 0)).collect(),
        }
    }
}

/// A tile's scores against one query, summed over windows.
pub struct WindowSums<'a, S: Simd, V: Sum<S>> {
    pub tile: &'a Tile<S>,
    pub coefficients: &'a Coefficients<V::Real>,
    pub shape: [usize; 3],
    pub overlaps: [Overlap; 2],
}

impl<S: Simd, V: Sum<S>> WindowSums<'_, S, V> {
    #[inline(always)]
    pub fn slider<'a>(&self, scratch: &'a mut Vec<Pack<V>>) -> Slider<'a, V> {
        Slider::new(
            self.overlaps[0].side,
            self.overlaps[1].side,
            V::splat(self.tile.simd, 0.0),
            scratch,
        )
    }

    /// Gives `slider` the rows that it needs for window row `row`.
    #[inline(always)]
    pub fn feed(&self, slider: &mut Slider<V>, row: usize) {
        let ([channels, height, width], [rows, columns]) = (self.shape, self.overlaps);
        let (len, curvature) = (columns.side.len * channels, self.coefficients.curvature);
        while let Some(row) = slider.wanted(row) {
            let query = wrap(rows.query + row, height) * 2 * width + columns.query;
            let slopes = &self.coefficients.slopes[query * channels..][..len];
            let image = (rows.image + row) * width + columns.image;
            let values = &self.tile.values[image * channels..][..len];
            slider.push(
                #[inline(always)]
                |column| {
                    let (values, slopes) =
                        (&values[column * channels..], &slopes[column * channels..]);
                    V::score(self.tile.simd, &values[..channels], curvature, &slopes[..channels])
                },
            );
        }
    }
}

/// Evaluates `$body` with `$known` as `$shape`, compiled apart for grey and for colour.
macro_rules! with_channels {
    ($shape:expr, $known:ident => $body:expr) => {
        match $shape {
            [1, height, width] => {
                let $known = [1, height, width];
                $body
            }
            [3, height, width] => {
                let $known = [3, height, width];
                $body
            }
            $known => $body,
        }
    };
}
pub(super) use with_channels;

struct Centres {
    shape: [usize; 3],
    rows: Vec<Overlap>,
    columns: Vec<Overlap>,
}

impl Sweep for Centres {
    fn places(&self) -> (usize, usize) {
        (self.shape[1] * self.shape[2], self.shape[0])
    }

    fn candidates_per_row(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    #[inline(always)]
    fn visit<S: Simd>(
        &self,
        _: usize,
        scorer: &Scorer,
        tile: &Tile<S>,
        scratch: &mut Scratch<S>,
        tally: &mut Tally,
    ) {
        for &rows in &self.rows {
            for &columns in &self.columns {
                let overlaps = [rows, columns];
                with_precision!(scorer, scratch, |coefficients, sums| {
                    with_channels!(self.shape, shape => {
                        weigh_centres(&WindowSums { tile, coefficients, shape, overlaps }, sums, &mut scratch.pending, tally);
                    });
                });
            }
        }
    }
}

#[inline(always)]
fn weigh_centres<S: Simd, V: Sum<S>>(
    windows: &WindowSums<S, V>,
    scratch: &mut Vec<Pack<V>>,
    pending: &mut Pending<S>,
    tally: &mut Tally,
) {
    let WindowSums { tile, shape: [channels, height, width], overlaps: [rows, columns], .. } =
        *windows;
    let [top, left] = [rows.side, columns.side].map(|side| side.size / 2 - side.padding);
    let (mut slider, mut counter) = (windows.slider(scratch), tally.counter(tile, width, pending));
    for row in 0..rows.side.windows() {
        windows.feed(&mut slider, row);
        let mut sums = slider.sums(row);
        let places = wrap(rows.query + top + row, height) * width;
        let centres = (rows.image + top + row) * width + columns.image + left;
        for column in 0..columns.side.windows() {
            let place = places + wrap(columns.query + left + column, width);
            let centre = &tile.values[(centres + column) * channels..][..channels];
            counter.weigh(place, sums.slide(), centre);
        }
        counter.flush(channels);
    }
}

/// `index % len`, for an index below twice `len`.
#[inline(always)]
fn wrap(index: usize, len: usize) -> usize {
    if index < len { index } else { index - len }
}
