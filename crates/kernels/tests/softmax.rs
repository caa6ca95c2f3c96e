//! Every instruction set on this machine, against the formula in `f64`.

use std::num::NonZeroUsize;

use ndarray::{Array1, Array2, ArrayView1, Axis, array, s};
use proptest::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use tweedie_kernels::{Coding, Device, Error, Isa, Softmax, TOLERANCE, Table};

const PIXELS: Coding = Coding { scale: 1.0 / 127.5, offset: -1.0 };

#[derive(Debug, Clone, Copy)]
enum Kind {
    Noise,
    /// Black or white all over: the table on which rounding errors add up most.
    TwoTone,
    NearDuplicates,
    Floats {
        centre: f32,
        spread: f32,
    },
}

struct Case {
    table: Table,
    rows: Array2<f64>,
    rng: Xoshiro256PlusPlus,
}

impl Case {
    fn new(kind: Kind, (len, width): (usize, usize), seed: u64) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut bytes = Array2::from_shape_simple_fn((len, width), || rng.random::<u8>());
        match kind {
            Kind::Noise => {}
            Kind::TwoTone => bytes
                .rows_mut()
                .into_iter()
                .for_each(|mut row| row.fill(255 * rng.random_range(0..2))),
            Kind::NearDuplicates => {
                for row in 3..len {
                    let twin = bytes.row(row % 3).to_owned();
                    bytes.row_mut(row).assign(&twin);
                    bytes[[row, rng.random_range(0..width)]] ^= 3;
                }
            }
            Kind::Floats { centre, spread } => {
                let floats = bytes.map(|_| centre + spread * rng.sample::<f32, _>(StandardNormal));
                let table = Table::of_floats(floats.flatten().to_vec(), width).unwrap();
                return Self { table, rows: floats.mapv(f64::from), rng };
            }
        }
        let table = Table::of_bytes(bytes.flatten().to_vec(), width, PIXELS).unwrap();
        Self { table, rows: bytes.mapv(|byte| f64::from(byte) / 127.5 - 1.0), rng }
    }

    /// Noisy rows, and the softmax that is their posterior.
    fn queries(&mut self, count: usize, sigma: f64, top: usize) -> (Array2<f32>, Softmax) {
        let shrink = 1.0 / sigma.hypot(1.0);
        let picks: Vec<_> =
            (0..count).map(|_| self.rng.random_range(0..self.rows.nrows())).collect();
        let noisy =
            |y: f64| (shrink * (y + sigma * self.rng.sample::<f64, _>(StandardNormal))) as f32;
        let sharpness = 1.0 / (shrink * sigma * sigma);
        let queries = self.rows.select(Axis(0), &picks).mapv(noisy);
        (queries, Softmax { sharpness, shrink, top: NonZeroUsize::new(top) })
    }
}

/// The kept rows with their scores, best first.
fn ranked(rows: &Array2<f64>, x: ArrayView1<f32>, softmax: Softmax) -> Vec<(usize, f64)> {
    let x = x.mapv(f64::from);
    let score = |y: ArrayView1<f64>| x.dot(&y) - softmax.shrink * y.dot(&y) / 2.0;
    let mut ranked: Vec<_> = rows.rows().into_iter().map(score).enumerate().collect();
    ranked.sort_by(|left, right| right.1.total_cmp(&left.1));
    ranked.truncate(softmax.top.map_or(usize::MAX, usize::from));
    ranked
}

fn formula(rows: &Array2<f64>, x: ArrayView1<f32>, softmax: Softmax) -> Array1<f64> {
    let ranked = ranked(rows, x, softmax);
    let (mut total, mut mass) = (Array1::zeros(rows.ncols()), 0.0);
    for &(row, score) in &ranked {
        let weight = (softmax.sharpness * (score - ranked[0].1)).exp();
        total.scaled_add(weight, &rows.row(row));
        mass += weight;
    }
    total / mass
}

fn check(mut case: Case, count: usize, sigma: f64, top: usize) {
    let (queries, softmax) = case.queries(count, sigma, top);
    let expected: Vec<_> =
        queries.rows().into_iter().flat_map(|x| formula(&case.rows, x, softmax)).collect();
    let compare = |table: &Table, name: &str| {
        let found = table.softmax_mean(queries.view(), softmax).unwrap();
        for (&found, expected) in found.iter().zip(&expected) {
            let error = (f64::from(found) - expected).abs();
            assert!(error < TOLERANCE, "{name} is off by {error} at sigma {sigma}");
        }
    };
    for isa in Isa::available() {
        case.table = case.table.with_isa(isa);
        compare(&case.table, isa.name());
    }
    if cfg!(feature = "cuda") {
        compare(&case.table.on(Device::Libtorch).unwrap(), "libtorch");
    }
}

fn kinds() -> impl Strategy<Value = Kind> {
    prop::sample::select(vec![
        Kind::Noise,
        Kind::TwoTone,
        Kind::NearDuplicates,
        Kind::Floats { centre: 0.0, spread: 1.0 },
        Kind::Floats { centre: 300.0, spread: 1.0 },
        Kind::Floats { centre: 0.0, spread: 100.0 },
    ])
}

fn shapes() -> impl Strategy<Value = (usize, usize)> {
    (prop_oneof![1..70_usize, 70..2500_usize], prop_oneof![1..6_usize, 6..330_usize])
}

fn sigmas() -> impl Strategy<Value = f64> {
    (-2.5..2.5).prop_map(|exponent| 10_f64.powf(exponent))
}

proptest! {
    #[test]
    fn means_match_the_formula_on_devices(
        kind in kinds(), shape in shapes(), seed: u64, count in 1..7_usize, sigma in sigmas(),
        top in prop_oneof![Just(0), 1..300_usize],
    ) {
        check(Case::new(kind, shape, seed), count, sigma, top);
    }

    #[test]
    fn nearest_rows_come_in_order(shape in shapes(), seed: u64, sigma in sigmas(), top in 1..90_usize) {
        let mut case = Case::new(Kind::Noise, (shape.0, shape.1 + 8), seed);
        let (queries, softmax) = case.queries(2, sigma, top);
        let found = case.table.nearest(queries.view(), softmax.shrink, softmax.top.unwrap()).unwrap();
        for (x, found) in queries.rows().into_iter().zip(found) {
            let expected: Vec<_> = ranked(&case.rows, x, softmax).iter().map(|&(row, _)| row as u32).collect();
            prop_assert_eq!(found, expected);
        }
    }
}

#[test]
fn large_tables_match_at_every_sharpness_on_devices() {
    for sigma in [0.01, 0.5, 1.5, 3.0, 6.0, 15.0, 60.0] {
        for kind in [Kind::Noise, Kind::TwoTone] {
            check(Case::new(kind, (20_000, 200), 7), 5, sigma, 0);
            check(Case::new(kind, (600, 12_288), 7), 2, 4.0 * sigma, 0);
        }
    }
}

#[test]
fn a_query_does_not_depend_on_its_batch() {
    let mut case = Case::new(Kind::Noise, (3000, 40), 1);
    for sigma in [0.3, 1.0, 5.0] {
        let (queries, softmax) = case.queries(300, sigma, 0);
        let together = case.table.softmax_mean(queries.view(), softmax).unwrap();
        let apart = case.table.softmax_mean(queries.slice(s![297.., ..]), softmax).unwrap();
        assert_eq!(together.slice(s![297.., ..]), apart);
    }
}

#[test]
fn infinite_sharpness_keeps_the_best_row() {
    let table = Table::of_floats(vec![0.0, 1.0, 5.0], 1).unwrap();
    let softmax = Softmax { sharpness: f64::INFINITY, shrink: 1.0, top: None };
    assert_eq!(table.softmax_mean(array![[0.6], [9.0]].view(), softmax), Ok(array![[1.0], [5.0]]));
}

#[test]
fn distances_are_in_decoded_units() {
    let table = Table::of_bytes(vec![0, 0, 255, 255], 2, PIXELS).unwrap();
    assert!((table.squared_distance_between(0, 1) - 8.0).abs() < 1e-5);
    assert!((table.squared_distance_to(&[0.0, 3.0], 1) - 5.0).abs() < 1e-5);
}

#[test]
fn bad_input_is_refused() {
    assert!(matches!(Table::of_floats(vec![0.0; 3], 2), Err(Error::Shape { .. })));
    assert!(matches!(Table::of_floats(vec![0.0; 3], 0), Err(Error::Shape { .. })));
    assert!(matches!(Table::of_floats(vec![0.0, f32::NAN], 1), Err(Error::Value { row: 1, .. })));
    let table = Table::of_floats(vec![0.0, 1.0], 1).unwrap();
    let softmax = Softmax { sharpness: 1.0, shrink: 1.0, top: None };
    let mean = |x: Array2<f32>| table.softmax_mean(x.view(), softmax);
    assert!(matches!(mean(array![[0.0, 0.0]]), Err(Error::Width { expected: 1, found: 2 })));
    assert!(matches!(mean(array![[0.0], [f32::INFINITY]]), Err(Error::Value { row: 1, .. })));
    assert_eq!(mean(Array2::zeros((0, 1))), Ok(Array2::zeros((0, 1))));
}
