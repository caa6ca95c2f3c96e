//! Every instruction set on this machine, against the formula in `f64`.

mod support;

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
    for gpu in support::gpus() {
        case.table = case.table.on(gpu).unwrap();
        compare(&case.table, &gpu.to_string());
    }
}

fn check_weights(mut case: Case, mut other: Case, sigma: f64, top: usize, prior: Option<&[f64]>) {
    let (queries, softmax) = case.queries(3, sigma, top);
    let on_cpu = Isa::available().into_iter().map(|isa| (isa, Device::Cpu));
    let on_gpus = support::gpus().into_iter().map(|gpu| (Isa::detect().unwrap(), gpu));
    for (isa, device) in on_cpu.chain(on_gpus) {
        (case.table, other.table) =
            (case.table.with_isa(isa).on(device).unwrap(), other.table.with_isa(isa));
        let weights = case.table.weigh(queries.view(), &softmax);
        let weights = prior.map_or(weights, |prior| weights.with_prior(prior));
        let (own, others) = (weights.mean().unwrap(), weights.mean_of(&other.table).unwrap());
        for (index, figures) in weights.figures(4).unwrap().into_iter().enumerate() {
            let mut logits =
                ranked(&case.rows, queries.row(index), Softmax { top: None, ..softmax });
            logits.iter_mut().for_each(|(row, score)| {
                *score = softmax.sharpness * *score + prior.map_or(0.0, |prior| prior[*row])
            });
            logits.sort_by(|left, right| right.1.total_cmp(&left.1));
            logits.truncate(softmax.top.map_or(usize::MAX, usize::from));
            let mut expected = Array1::zeros(case.rows.nrows());
            logits.iter().for_each(|&(row, logit)| expected[row] = (logit - logits[0].1).exp());
            let log_mass = logits[0].1 + expected.sum().ln();
            expected /= expected.sum();

            let near = |found: f64, expected: f64, what: &str| {
                let allowed = TOLERANCE + 1e-13 * expected.abs();
                assert!(
                    (found - expected).abs() < allowed,
                    "{what} on {device} with {}: {found}, not {expected}",
                    isa.name()
                );
            };
            near(figures.log_mass, log_mass, "log mass");
            near(
                figures.entropy,
                -expected.iter().filter(|&&w| w > 0.0).map(|w| w * w.ln()).sum::<f64>(),
                "entropy",
            );
            assert_eq!(figures.top.len(), logits.len().min(4));
            for (&(row, weight), &(best, _)) in figures.top.iter().zip(&logits) {
                near(weight, expected[best], "a top weight");
                near(weight, expected[row as usize], "a top row's weight");
            }
            for (found, rows) in [(&own, &case.rows), (&others, &other.rows)] {
                found
                    .row(index)
                    .iter()
                    .zip(expected.dot(rows))
                    .for_each(|(&found, mean)| near(found.into(), mean, "a mean"));
            }
        }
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
    fn each_query_may_have_its_own_softmax_on_devices(
        kind in kinds(), shape in shapes(), seed: u64, sigmas in prop::collection::vec(sigmas(), 2..9),
    ) {
        let mut case = Case::new(kind, shape, seed);
        let (queries, softmaxes): (Vec<_>, Vec<_>) = sigmas.iter().map(|&sigma| case.queries(1, sigma, 0)).unzip();
        let all = Array2::from_shape_fn((queries.len(), shape.1), |(query, n)| queries[query][[0, n]]);
        let together = case.table.softmax_mean(all.view(), &softmaxes).unwrap();
        for ((query, softmax), found) in queries.iter().zip(&softmaxes).zip(together.rows()) {
            prop_assert_eq!(case.table.softmax_mean(query.view(), softmax).unwrap().remove_axis(Axis(0)), found);
        }
        for gpu in support::gpus() {
            case.table = case.table.on(gpu).unwrap();
            let found = case.table.softmax_mean(all.view(), &softmaxes).unwrap();
            for ((x, &softmax), found) in all.rows().into_iter().zip(&softmaxes).zip(found.rows()) {
                let gaps = found.mapv(f64::from) - formula(&case.rows, x, softmax);
                prop_assert!(gaps.iter().all(|gap| gap.abs() < TOLERANCE));
            }
        }
    }

    #[test]
    fn priors_other_tables_and_figures_match_the_formula_on_devices(
        kinds in [kinds(), kinds()], shape in shapes(), other_width in 1..200_usize, seed: u64,
        sigma in prop_oneof![9 => sigmas(), 1 => Just(1e30)], top in prop_oneof![3 => Just(0), 1 => 1..300_usize],
        depth in prop::sample::select(vec![None, Some(0.0), Some(3.0), Some(60.0), Some(1e9)]), ruled_out in 0..3_usize,
    ) {
        let (mut case, other) = (Case::new(kinds[0], shape, seed), Case::new(kinds[1], (shape.0, other_width), !seed));
        let log = |row: usize| match row % 3 {
            class if class > 0 && class <= ruled_out => f64::NEG_INFINITY,
            _ => 5.0 - depth.unwrap_or_default() * case.rng.random::<f64>(),
        };
        // Which of some rows that tie are kept is not promised.
        let has_ties = sigma == 1e30 || matches!(kinds[0], Kind::TwoTone | Kind::NearDuplicates);
        let top = if has_ties { 0 } else { top };
        let prior = depth.is_some().then_some(Vec::from_iter((0..shape.0).map(log)));
        check_weights(case, other, sigma, top, prior.as_deref());
    }

    #[test]
    fn nearest_rows_come_in_order_on_devices(shape in shapes(), seed: u64, sigma in sigmas(), top in 1..90_usize) {
        let mut case = Case::new(Kind::Noise, (shape.0, shape.1 + 8), seed);
        let (queries, softmax) = case.queries(2, sigma, top);
        for device in [Device::Cpu].into_iter().chain(support::gpus()) {
            case.table = case.table.on(device).unwrap();
            let gaps = case.table.neighbourhoods(queries.view(), softmax.shrink, softmax.top.unwrap(), |_, gaps| gaps).unwrap();
            for (x, gaps) in queries.rows().into_iter().zip(gaps) {
                let ranked = ranked(&case.rows, x, softmax);
                for &(row, score) in &ranked {
                    let found = gaps.iter().find(|&&(own, _)| own as usize == row).unwrap().1;
                    prop_assert!((found - (score - ranked[ranked.len() - 1].1)).abs() < 1e-9);
                }
            }
            let found = case.table.nearest(queries.view(), softmax.shrink, softmax.top.unwrap()).unwrap();
            for (x, found) in queries.rows().into_iter().zip(found) {
                let expected: Vec<_> = ranked(&case.rows, x, softmax).iter().map(|&(row, _)| row as u32).collect();
                prop_assert_eq!(found, expected);
            }
        }
    }
}

#[test]
fn large_tables_match_at_every_sharpness_on_devices() {
    for sigma in [0.01, 0.5, 1.5, 3.0, 6.0, 15.0, 60.0] {
        for kind in [Kind::Noise, Kind::TwoTone] {
            check(Case::new(kind, (20_000, 200), 7), 5, sigma, 0);
            let prior = Vec::from_iter((0..20_000).map(|row| f64::from(row % 7)));
            let [case, other] = [200, 90].map(|width| Case::new(kind, (20_000, width), 7));
            check_weights(case, other, sigma, 0, Some(&prior));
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
    let x = array![[0.0]];
    let weights = table.weigh(x.view(), &softmax);
    for prior in [&[0.0][..], &[0.0, f64::NAN], &[f64::INFINITY, 0.0], &[f64::NEG_INFINITY; 2]] {
        assert!(weights.with_prior(prior).mean().is_err(), "{prior:?}");
    }
    assert!(matches!(
        weights.mean_of(&Table::of_floats(vec![0.0; 3], 1).unwrap()),
        Err(Error::Count { .. })
    ));
    assert!(matches!(table.softmax_mean(x.view(), [softmax; 2]), Err(Error::Count { .. })));
    assert_eq!(mean(Array2::zeros((0, 1))), Ok(Array2::zeros((0, 1))));
}
