//! Each pixel weighs the centres of windows by how well they match the window around it.

use std::num::NonZeroUsize;

use fearless_simd::prelude::*;
use ndarray::Array2;

use super::precision::{Coefficients, Scorer, Terms};
use super::slider::{Side, Slider};
use super::sums::Sum;
use super::sweep::{Layout, Scratch, Sweep, tasks, with_precision};
use super::tally::{Counter, Pending, Tally};
use super::tile::Tile;
use super::{Job, Pack};
use crate::Error;
use crate::softmax::Formula;
use crate::store::Store;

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

pub fn window_mean(
    formula: &Formula,
    windows: Windows,
    shifts: Shifts,
) -> Result<Array2<f32>, Error> {
    let (sweep, layout) = Centres::new(formula.table, windows, shifts)?;
    let job = Job::Windows { windows, shifts, taper: None };
    job.means(formula, &layout, tasks(formula.table, &sweep), |group| group.tally(&sweep))
}

impl Windows {
    pub(super) fn check(self, table: &Store, odd: bool, inside: bool) -> Result<(), Error> {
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
            terms: Terms { pixels: size.min(height) * size.min(width), channels, products: 0 },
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
        let (channels, curvature) = (self.shape[0], self.coefficients.curvature);
        while let Some(row) = slider.wanted(row) {
            let (values, slopes) = self.row(row);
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

    /// One row of the part that the tile shares with the query: its values, and their slopes.
    #[inline(always)]
    pub fn row(&self, row: usize) -> (&[Pack<S::f32s>], &[V::Real]) {
        let ([channels, height, width], [rows, columns]) = (self.shape, self.overlaps);
        let query = wrap(rows.query + row, height) * 2 * width + columns.query;
        let (image, len) =
            ((rows.image + row) * width + columns.image, columns.side.len * channels);
        (
            &self.tile.values[image * channels..][..len],
            &self.coefficients.slopes[query * channels..][..len],
        )
    }

    /// Counts the centres of window row `row`, with the sum that `sums` gives for each column in turn.
    #[inline(always)]
    pub fn weigh_centres(
        &self,
        row: usize,
        counter: &mut Counter<S, V>,
        mut sums: impl FnMut(usize) -> Pack<V>,
    ) {
        let ([channels, height, width], [rows, columns]) = (self.shape, self.overlaps);
        let (top, left) = (rows.side.centre(row), columns.side.centre(0));
        let places = wrap(rows.query + top, height) * width;
        let centres = (rows.image + top) * width + columns.image + left;
        for column in 0..columns.side.windows() {
            let place = places + wrap(columns.query + left + column, width);
            let centre = &self.tile.values[(centres + column) * channels..][..channels];
            counter.weigh(place, sums(column), centre);
        }
        counter.flush(channels);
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

pub struct Centres {
    pub shape: [usize; 3],
    rows: Vec<Overlap>,
    columns: Vec<Overlap>,
}

impl Centres {
    pub fn new(table: &Store, windows: Windows, shifts: Shifts) -> Result<(Self, Layout), Error> {
        windows.check(table, true, shifts == Shifts::Wrapped)?;
        let [_, height, width] = windows.shape;
        let [rows, columns] = [height, width].map(|len| shifts.along(len, windows.size.get() / 2));
        let layout = Layout { mixes_columns: rows.len() * columns.len() > 1, ..windows.layout() };
        Ok((Self { shape: windows.shape, rows, columns }, layout))
    }

    #[inline(always)]
    pub fn overlaps(&self) -> impl Iterator<Item = [Overlap; 2]> {
        self.rows.iter().flat_map(|&rows| self.columns.iter().map(move |&columns| [rows, columns]))
    }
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
        for overlaps in self.overlaps() {
            with_precision!(scorer, scratch, |coefficients, sums| {
                with_channels!(self.shape, shape => {
                    weigh_centres(&WindowSums { tile, coefficients, shape, overlaps }, sums, &mut scratch.pending, tally);
                });
            });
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
    let mut slider = windows.slider(scratch);
    let mut counter = tally.counter(windows.tile, windows.shape[2], pending);
    for row in 0..windows.overlaps[0].side.windows() {
        windows.feed(&mut slider, row);
        let mut sums = slider.sums(row);
        windows.weigh_centres(
            row,
            &mut counter,
            #[inline(always)]
            |_| sums.slide(),
        );
    }
}

/// `index % len`, for an index below twice `len`.
#[inline(always)]
fn wrap(index: usize, len: usize) -> usize {
    if index < len { index } else { index - len }
}

/// `tests/device_jobs.rs` gives a device these same cases, and relies on their having both precisions.
#[test]
fn low_noise_is_summed_in_64_bits_and_high_noise_in_32() {
    use super::sweep::{Group, local_means};
    use crate::softmax::Softmax;
    use crate::store::{Coding, Storage};

    let bytes = Vec::from_iter((0..3 * 3072).map(|n| (n % 251) as u8));
    let coding = Coding { scale: 1.0 / 127.5, offset: -1.0 };
    let table = Store::new(Storage::Bytes(Box::new(bytes)), 3072, coding).unwrap();
    let windows = Windows { shape: [3, 32, 32], size: 7.try_into().unwrap() };
    let x = Array2::zeros((1, 3072));
    for (sharpness, is_wide) in [(1.0, false), (1e4, true)] {
        let softmax = Softmax { sharpness, shrink: 0.9, top: None };
        let formula = Formula::new(&table, x.view(), softmax.as_ref()).unwrap();
        let mut seen = std::sync::Mutex::new(Vec::new());
        let look = |group: &Group| {
            seen.lock().unwrap().push(matches!(group.scorers[..], [Scorer::Double(_)]));
            Ok(Vec::new())
        };
        local_means(&formula, &windows.layout(), None, look).unwrap();
        assert_eq!(seen.get_mut().unwrap(), &[is_wide]);
    }
}
