//! `Filter` against its formula.

#[cfg(feature = "cubecl")]
mod support;

use ndarray::{Array2, s};
use proptest::prelude::*;
use tweedie_kernels::{Device, Filter, Scaling};

/// Values from -1 to 1, with no pattern that matters here.
fn scattered(rows: usize, columns: usize, seed: u16) -> Array2<f64> {
    let value = |(row, column)| ((row * columns + column) as f64 + f64::from(seed)).powf(1.7).sin();
    Array2::from_shape_fn((rows, columns), value)
}

/// A different one for each row.
fn scalings(rows: usize, rank: usize, width: usize, rough_below: f64) -> Vec<Scaling> {
    let (gains, centres) = (scattered(rows, rank, 1), scattered(rows, width, 2));
    let scaling = |row| Scaling {
        gains: gains.row(row).to_vec(),
        centre: centres.row(row).to_vec(),
        rough_below,
    };
    (0..rows).map(scaling).collect()
}

#[test]
#[cfg(feature = "cubecl")]
fn a_filter_is_the_same_on_devices() {
    let (axes, x) = (scattered(20, 70, 0) / 8.0, scattered(40, 70, 3).mapv(|x| x as f32));
    let axes = axes.as_slice().unwrap();
    for (rough_below, of_moves, of_products) in [(0.0, 1e-6, 1e-9), (1e9, 1e-5, 1e-4)] {
        let scalings = scalings(40, 20, 70, rough_below);
        let on = |device| {
            Filter::new(axes, 70, device).unwrap().apply(axes, x.view(), &scalings).unwrap()
        };
        for (cpu, gpu) in support::gpus().into_iter().map(|gpu| (on(Device::Cpu), on(gpu))) {
            assert!((cpu.0 - gpu.0).iter().all(|gap| gap.abs() < of_moves));
            let mut pairs = cpu.1.as_flattened().iter().zip(gpu.1.as_flattened());
            assert!(pairs.all(|(ours, theirs)| (ours - theirs).abs() < of_products));
        }
    }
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
        let (gains, centre) = (scattered(rows, rank, 1), scattered(rows, width, 2));
        let x = scattered(rows, width, seed / 2).mapv(|x| x as f32);
        let (axes_values, rough_below) = (axes.as_slice().unwrap(), rough_share * width as f64);
        let scalings = scalings(rows, rank, width, rough_below);
        let filter = Filter::new(axes_values, width, Device::Cpu).unwrap();
        let (moves, products) = filter.apply(axes_values, x.view(), &scalings).unwrap();

        let offsets = x.mapv(f64::from) - &centre;
        let expected = (offsets.dot(&axes.t()) * &gains).dot(&axes);
        assert!((moves.mapv(f64::from) - &expected).iter().all(|gap| gap.abs() < 1e-5));
        for (row, [length, overlap]) in products.iter().enumerate() {
            let offset = offsets.row(row);
            assert!((length - offset.dot(&offset)).abs() < 1e-9);
            let tolerance = if *length < rough_below { 1e-6 * length } else { 1e-9 };
            assert!((overlap - offset.dot(&expected.row(row))).abs() <= tolerance);
        }
        let (alone, _) = filter.apply(axes_values, x.slice(s![rows - 1.., ..]), &scalings[rows - 1..]).unwrap();
        prop_assert_eq!(alone.row(0), moves.row(rows - 1));
    }
}
