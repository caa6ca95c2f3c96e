//! `Filter` and `Neighbourhood` against their formulas.

use std::num::NonZeroUsize;

use ndarray::{Array1, Array2, Axis, s};
use proptest::prelude::*;
use tweedie_kernels::{Coding, Device, Filter, Scaling, Table};

/// Values from -1 to 1, with no pattern that matters here.
fn scattered(rows: usize, columns: usize, seed: u16) -> Array2<f64> {
    let value = |(row, column)| ((row * columns + column) as f64 + f64::from(seed)).powf(1.7).sin();
    Array2::from_shape_fn((rows, columns), value)
}

#[test]
#[cfg(feature = "cuda")]
fn a_filter_is_the_same_on_devices() {
    let (axes, gains, centre) =
        (scattered(20, 70, 0) / 8.0, scattered(1, 20, 1), scattered(1, 70, 2));
    let [axes, gains, centre] = [&axes, &gains, &centre].map(|all| all.as_slice().unwrap());
    let (scaling, x) = (Scaling { axes, gains, centre, rough_below: 0.0 }, scattered(40, 70, 3));
    let [cpu, libtorch] = [Device::Cpu, Device::Libtorch].map(|device| {
        Filter::new(axes, 70, device).unwrap().apply(&scaling, x.mapv(|x| x as f32).view()).unwrap()
    });
    assert!((cpu.0 - libtorch.0).iter().all(|gap| gap.abs() < 1e-6));
    let mut pairs = cpu.1.as_flattened().iter().zip(libtorch.1.as_flattened());
    assert!(pairs.all(|(ours, theirs)| (ours - theirs).abs() < 1e-9));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn a_filter_scales_each_row_as_it_would_alone(
        (width, rank) in prop_oneof![5 => (1..150_usize, 0..40_usize), 1 => Just((1100, 500))],
        rows in 1..70_usize,
        rough_share in 0.0..1.5,
        seed: u16,
    ) {
        let axes = scattered(rank, width, seed) / (width as f64).sqrt();
        let (gains, centre) = (scattered(1, rank, 1), scattered(1, width, 2));
        let x = scattered(rows, width, seed / 2).mapv(|x| x as f32);
        let [axes_values, gain_values, centre_values] = [&axes, &gains, &centre].map(|all| all.as_slice().unwrap());
        let scaling = Scaling { axes: axes_values, gains: gain_values, centre: centre_values, rough_below: rough_share * width as f64 };
        let filter = Filter::new(axes_values, width, Device::Cpu).unwrap();
        let (moves, products) = filter.apply(&scaling, x.view()).unwrap();

        let offsets = x.mapv(f64::from) - &centre;
        let expected = (offsets.dot(&axes.t()) * &gains).dot(&axes);
        assert!((moves.mapv(f64::from) - &expected).iter().all(|gap| gap.abs() < 1e-5));
        for (row, [length, overlap]) in products.iter().enumerate() {
            let offset = offsets.row(row);
            assert!((length - offset.dot(&offset)).abs() < 1e-9);
            let tolerance = if *length < scaling.rough_below { 1e-6 * length } else { 1e-9 };
            assert!((overlap - offset.dot(&expected.row(row))).abs() <= tolerance);
        }
        let (alone, _) = filter.apply(&scaling, x.slice(s![rows - 1.., ..])).unwrap();
        prop_assert_eq!(alone.row(0), moves.row(rows - 1));
    }

    #[test]
    fn a_neighbourhood_has_the_moments_of_its_rows(
        rows in 3..600_usize,
        width in 4..70_usize,
        count in 3..300_usize,
        shrink in 0.0..1.0,
        bytes: bool,
        seed: u16,
    ) {
        let stored = scattered(rows, width, seed).mapv(|value| (127.0 * value + 128.0) as u8);
        let y = stored.mapv(|byte| f64::from(byte) / 64.0 - 1.0);
        let table = match bytes {
            true => Table::of_bytes(stored.flatten().to_vec(), width, Coding { scale: 1.0 / 64.0, offset: -1.0 }),
            false => Table::of_floats(y.mapv(|y| y as f32).flatten().to_vec(), width),
        };
        let query = scattered(1, width, 3).mapv(|x| x as f32);
        let count = NonZeroUsize::new(count.min(rows)).unwrap();
        let found = table.unwrap().neighbourhoods(query.view(), shrink, count, |_, rows| (rows.mean_gap(), rows.moments()));
        let (mean_gap, (mean, covariance)) = &found.unwrap()[0];

        let scores = y.dot(&query.row(0).mapv(f64::from)) - shrink / 2.0 * y.pow2().sum_axis(Axis(1));
        let mut sorted = scores.to_vec();
        sorted.sort_by(|left, right| right.total_cmp(left));
        let gaps: Array1<f64> = scores.mapv(|score| (score - sorted[count.get() - 1]).max(0.0));
        assert!((mean_gap - gaps.sum() / count.get() as f64).abs() < 1e-9);
        let weights = gaps.pow2() / gaps.pow2().sum();
        let centred = &y - &weights.dot(&y);
        let expected = (&centred.t() * &weights).dot(&centred);
        for m in 0..width {
            assert!((mean[m] - weights.dot(&y.column(m))).abs() < 1e-9);
            assert!((0..=m).all(|n| (covariance[(m, n)] - expected[[m, n]]).abs() < 1e-9));
        }
    }
}
