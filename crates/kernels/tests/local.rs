//! The local means and the covariance against their definitions, with every set of instructions.

mod support;

use std::num::NonZeroUsize;

use ndarray::{Array2, Axis, array};
use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tweedie_kernels::{
    Coding, Error, Isa, Mask, Masks, Shifts, Softmax, TOLERANCE, Table, Windows,
};

#[derive(Debug, Clone)]
struct Case {
    shape: [usize; 3],
    rows: usize,
    /// The largest stored value. With few, windows tie.
    brightest: u8,
    floats: bool,
    sigma: f64,
    seed: u64,
}

/// A column of the query, the column of a row that it is scored against, and how much that counts.
type Term = (usize, usize, f64);

impl Case {
    fn width(&self) -> usize {
        self.shape.iter().product()
    }

    fn bytes(&self) -> Vec<u8> {
        let mut random = SmallRng::seed_from_u64(self.seed);
        (0..self.rows * self.width()).map(|_| random.random_range(0..=self.brightest)).collect()
    }

    fn coding(&self) -> Coding {
        let of_floats = [0.013, 0.9][self.seed as usize % 2];
        Coding { scale: if self.floats { of_floats } else { 1.0 / 127.5 }, offset: -1.0 }
    }

    fn values(&self) -> Array2<f64> {
        let (bytes, Coding { scale, offset }) = (self.bytes(), self.coding());
        let stored = |value: f64| if self.floats { f64::from(value as f32) } else { value };
        let values =
            bytes.into_iter().map(|byte| stored(f64::from(byte) * scale + offset)).collect();
        Array2::from_shape_vec((self.rows, self.width()), values).unwrap()
    }

    fn table(&self) -> Table {
        let table = match self.floats {
            true => {
                Table::of_floats(Vec::from_iter(self.values().mapv(|y| y as f32)), self.width())
            }
            false => Table::of_bytes(self.bytes(), self.width(), self.coding()),
        };
        table.unwrap()
    }

    /// Each with a name. A device compiles kernels for every shape, so it takes only some cases.
    fn tables(&self) -> impl Iterator<Item = (String, Table)> {
        let on_cpu =
            Isa::available().into_iter().map(|isa| (isa.name().into(), self.table().with_isa(isa)));
        let devices = support::gpus().into_iter().filter(|_| self.seed.is_multiple_of(3));
        on_cpu
            .chain(devices.map(|device| (format!("{device:?}"), self.table().on(device).unwrap())))
    }

    fn softmax(&self) -> Softmax {
        let shrink = self.sigma.hypot(1.0).recip();
        Softmax { sharpness: 1.0 / (shrink * self.sigma.powi(2)), shrink, top: None }
    }

    /// One query near a row, one between two, and one that is far from all.
    fn queries(&self) -> Array2<f32> {
        let (values, shrink) = (self.values(), self.softmax().shrink);
        let mut random = SmallRng::seed_from_u64(!self.seed);
        Array2::from_shape_fn((3, self.width()), |(query, n)| {
            let clean = [values[[0, n]], values[[0, n]].midpoint(values[[self.rows - 1, n]]), 1.5];
            (shrink * (clean[query] + self.sigma * random.random_range(-2.0..2.0))) as f32
        })
    }

    fn column(&self, channel: usize, [row, column]: [usize; 2]) -> usize {
        (channel * self.shape[1] + row) * self.shape[2] + column
    }

    /// The terms for pairs of a query's and an image's coordinate, along each side.
    fn terms(&self, rows: &[[usize; 2]], columns: &[[usize; 2]]) -> Vec<Term> {
        let pixels = rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)));
        let term = |channel, row: &[usize; 2], column: &[usize; 2]| {
            (
                self.column(channel, [row[0], column[0]]),
                self.column(channel, [row[1], column[1]]),
                1.0,
            )
        };
        pixels
            .flat_map(|(row, column)| {
                (0..self.shape[0]).map(move |channel| term(channel, row, column))
            })
            .collect()
    }

    /// `groups(column)` lists softmaxes to average. Each lists its candidates in one row: the
    /// column that holds the value, and the terms of the score.
    fn check(
        &self,
        block: usize,
        groups: impl Fn(usize) -> Vec<Vec<(usize, Vec<Term>)>>,
        found: impl Fn(&Table, &Array2<f32>) -> Array2<f32>,
    ) {
        let (values, x, Softmax { sharpness, shrink, .. }) =
            (self.values(), self.queries(), self.softmax());
        let expected = Array2::from_shape_fn(x.dim(), |(query, column)| {
            let mut means = Vec::new();
            for (candidates, rows) in groups(column).iter().flat_map(|one| {
                values.axis_chunks_iter(Axis(0), block).map(move |rows| (one, rows))
            }) {
                let mut scored = Vec::new();
                for (y, (value, terms)) in
                    rows.rows().into_iter().flat_map(|y| candidates.iter().map(move |one| (y, one)))
                {
                    let score = |&(m, n, factor): &Term| {
                        factor * y[n] * (f64::from(x[[query, m]]) - shrink * y[n] / 2.0)
                    };
                    scored.push((sharpness * terms.iter().map(score).sum::<f64>(), y[*value]));
                }
                let top = scored.iter().map(|one| one.0).fold(f64::MIN, f64::max);
                let total = |of: fn(f64) -> f64| {
                    scored.iter().map(|&(logit, y)| (logit - top).exp() * of(y)).sum::<f64>()
                };
                means.push(total(|y| y) / total(|_| 1.0));
            }
            means.iter().sum::<f64>() / means.len() as f64
        });
        for (name, table) in self.tables() {
            let gaps = found(&table, &x).mapv(f64::from) - &expected;
            assert!(gaps.iter().all(|gap| gap.abs() < TOLERANCE), "{name}: {gaps}");
        }
    }

    /// The channel, row and column of a table's column.
    fn place(&self, column: usize) -> [usize; 3] {
        let [_, height, width] = self.shape;
        [column / (height * width), column / width % height, column % width]
    }
}

fn cases(most_rows: usize) -> impl Strategy<Value = Case> {
    let (shape, brightest) = ([1..5_usize, 1..7, 1..7], prop::sample::select(vec![1, 8, 255]));
    (shape, 1..=most_rows, brightest, any::<bool>(), -3.0..2.5, any::<u64>()).prop_map(
        |(shape, rows, brightest, floats, log_sigma, seed)| Case {
            shape,
            rows,
            brightest,
            floats,
            sigma: 10_f64.powf(log_sigma),
            seed,
        },
    )
}

/// Each centre that `at` is matched with along a side, and the pairs of coordinates in its window.
fn matches(shifts: Shifts, len: usize, radius: usize, at: usize) -> Vec<(usize, Vec<[usize; 2]>)> {
    let inside = radius..len.saturating_sub(radius);
    let centres = match shifts {
        Shifts::Wrapped => inside,
        Shifts::Inside if inside.contains(&at) => inside,
        _ => at..at + 1,
    };
    let window = |centre: usize| {
        let pairs = (0..=2 * radius).map(move |step| {
            [(at + step + radius * (len - 1)) % len, (centre + step).wrapping_sub(radius)]
        });
        (centre, pairs.filter(|pair| pair[1] < len).collect())
    };
    centres.map(window).collect()
}

fn masks_of(factors: &Array2<f64>, sets: bool) -> Masks {
    let set = |m| Mask::from_fn(factors.ncols(), |n| factors[[m, n]] > 0.0);
    match sets {
        true => Masks::of_sets((0..factors.nrows()).map(set).collect(), NonZeroUsize::MIN).unwrap(),
        false => Masks::of_factors(factors.clone()).unwrap(),
    }
}

#[test]
fn masks_and_tapers_that_do_not_fit_are_refused() {
    let (table, x) = (Table::of_floats(vec![0.0; 4], 2).unwrap(), Array2::zeros((1, 2)));
    let softmax = Softmax { sharpness: 1.0, shrink: 1.0, top: None };
    let spread = |factors, sets| table.spread_mean(x.view(), softmax, &masks_of(&factors, sets));
    for sets in [true, false] {
        assert_eq!(spread(array![[1.0, 0.0]], sets), Err(Error::Uncovered { column: 1 }));
        assert!(
            spread(Array2::zeros((0, 2)), sets).is_err() && spread(array![[1.0]], sets).is_err()
        );
        assert!(
            table
                .masked_mean(x.view(), softmax, &masks_of(&array![[1.0, 1.0]], sets), None)
                .is_err()
        );
    }
    assert!(spread(array![[1.0, -1.0], [0.0, 2.0]], false).is_err());
    for taper in [&[][..], &[1.0, 1.0], &[f64::NAN]] {
        assert!(table.tapered_mean(x.view(), softmax, [1, 1, 2], taper, Shifts::None).is_err());
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(128))]

    #[test]
    fn window_means_on_devices(case in cases(150), radius in 0..7_usize, shifts in prop::sample::select(vec![Shifts::None, Shifts::Inside, Shifts::Wrapped])) {
        let [_, height, width] = case.shape;
        let radius = if shifts == Shifts::None { radius } else { radius % height.min(width).div_ceil(2) };
        let groups = |column| {
            let [channel, row, column] = case.place(column);
            let (rows, columns) = (matches(shifts, height, radius, row), matches(shifts, width, radius, column));
            let pairs = rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)));
            vec![pairs.map(|(row, column)| (case.column(channel, [row.0, column.0]), case.terms(&row.1, &column.1))).collect()]
        };
        let windows = Windows { shape: case.shape, size: (2 * radius + 1).try_into().unwrap() };
        case.check(case.rows, groups, |table, x| table.window_mean(x.view(), case.softmax(), windows, shifts).unwrap());
    }

    #[test]
    fn patch_means_on_devices(case in cases(200), size in 0..6_usize) {
        let [_, height, width] = case.shape;
        let size = 1 + size % height.min(width);
        let covering = |len: usize, at: usize| {
            let starts = at.saturating_sub(size - 1)..=at.min(len - size);
            Vec::from_iter(starts.map(|start| Vec::from_iter((start..start + size).map(|n| [n, n]))))
        };
        let groups = |value| {
            let [_, row, column] = case.place(value);
            let (rows, columns) = (covering(height, row), covering(width, column));
            rows.iter().flat_map(|row| columns.iter().map(|column| vec![(value, case.terms(row, column))])).collect()
        };
        let windows = Windows { shape: case.shape, size: size.try_into().unwrap() };
        case.check(case.rows, groups, |table, x| table.patch_mean(x.view(), case.softmax(), windows).unwrap());
    }

    #[test]
    fn masked_means_on_devices(case in cases(2500), block in prop::option::of(1..700_usize), density in 0.0..1.0, sets: bool) {
        let (width, mut random) = (case.width(), SmallRng::seed_from_u64(case.seed));
        let common = Vec::from_iter((0..width).map(|_| random.random_bool(density)));
        let factors = Array2::from_shape_fn((width, width), |(_, n)| {
            f64::from(common[n] ^ random.random_bool(0.1)) * if sets { 1.0 } else { random.random_range(-1.0..3.0) }
        });
        let (masks, size) = (masks_of(&factors, sets), block.and_then(NonZeroUsize::new));
        let groups = |m| vec![vec![(m, (0..width).map(|n| (n, n, factors[[m, n]])).collect())]];
        case.check(block.unwrap_or(case.rows), groups, |table, x| table.masked_mean(x.view(), case.softmax(), &masks, size).unwrap());
    }

    #[test]
    fn tapered_means_on_devices(case in cases(150), radius in 0..7_usize, shifts in prop::sample::select(vec![Shifts::None, Shifts::Inside, Shifts::Wrapped])) {
        let ([_, height, width], mut random) = (case.shape, SmallRng::seed_from_u64(case.seed));
        let radius = if shifts == Shifts::None { radius } else { radius % height.min(width).div_ceil(2) };
        let taper = Vec::from_iter((0..=2 * radius).map(|_| random.random_range(-0.2..1.5)));
        let groups = |column| {
            let [channel, row, column] = case.place(column);
            let (rows, columns) = (matches(shifts, height, radius, row), matches(shifts, width, radius, column));
            let pairs = rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column)));
            vec![pairs.map(|(row, column)| {
                let tapered = |(m, n, _): Term| {
                    let [_, down, across] = case.place(n);
                    (m, n, taper[down + radius - row.0] * taper[across + radius - column.0])
                };
                (case.column(channel, [row.0, column.0]), case.terms(&row.1, &column.1).into_iter().map(tapered).collect())
            }).collect()]
        };
        case.check(case.rows, groups, |table, x| table.tapered_mean(x.view(), case.softmax(), case.shape, &taper, shifts).unwrap());
    }

    #[test]
    fn spread_means_on_devices(case in cases(300), count in 1..24_usize, density in 0.0..1.0, sets: bool) {
        let (width, mut random) = (case.width(), SmallRng::seed_from_u64(case.seed));
        let times = Array2::from_shape_fn((count, width), |(m, n)| {
            usize::from(n % count == m || random.random_bool(density)) * if sets { 1 } else { random.random_range(1..4) }
        });
        let factors = times.mapv(|times| times as f64 * if sets { 1.0 } else { 0.37 });
        let masks = masks_of(&factors, sets);
        // A mask that counts twice for a column is listed twice.
        let groups = |value| {
            let listed = (0..count).flat_map(|m| std::iter::repeat_n(m, times[[m, value]]));
            listed.map(|m| vec![(value, (0..width).map(|n| (n, n, factors[[m, n]])).collect())]).collect()
        };
        case.check(case.rows, groups, |table, x| table.spread_mean(x.view(), case.softmax(), &masks).unwrap());
    }

    #[test]
    fn covariances(case in cases(2500)) {
        let case = Case { floats: false, ..case };
        let (values, width) = (case.values(), case.width());
        let mean = values.mean_axis(Axis(0)).unwrap();
        let deviations = values - &mean;
        let expected = deviations.t().dot(&deviations) / (case.rows - 1).max(1) as f64;
        for (_, table) in case.tables() {
            let (found_mean, found) = table.covariance_of_bytes().unwrap();
            prop_assert!(found_mean.iter().zip(&mean).all(|(found, mean)| (found - mean).abs() < 1e-12));
            prop_assert!(expected.indexed_iter().all(|((m, n), entry)| m > n || (found[m * width + n] - entry).abs() < 1e-12));
        }
    }
}
