//! Sampling gives the data's distribution, in the data's own units.

use ndarray::{Array2, ArrayD, Axis, Ix2, array};
use tweedie::locality::{LocalWiener, LocalWienerParams};
use tweedie::schedule::{Sampler, Schedule, Spacing};
use tweedie::{Cache, Context, Dataset, Denoiser, Key};

use crate::support::{Sandbox, floats, largest_gap, normals};

/// A quarter of the points lie around (2, 1), and the rest around (-2, -1).
fn clusters() -> Array2<f32> {
    let side =
        |(row, axis): (usize, usize)| if row % 4 == 0 { 1.0 } else { -1.0 } * [2.0_f32, 1.0][axis];
    normals(0, 1000, 2) * 0.35 + Array2::from_shape_fn((1000, 2), side)
}

#[track_caller]
fn assert_are_the_clusters(samples: Array2<f32>, what: &str) {
    let lower = Vec::from_iter((0..samples.nrows()).filter(|&row| samples[[row, 0]] < 0.0));
    let (share, lower) =
        (lower.len() as f32 / samples.nrows() as f32, samples.select(Axis(0), &lower));
    assert!((share - 0.75).abs() < 0.07, "{what}: {share}");
    assert!(largest_gap(&lower.mean_axis(Axis(0)).unwrap(), &array![-2.0, -1.0]) < 0.15, "{what}");
    assert!(lower.std_axis(Axis(0), 0.0).iter().all(|std| (0.25..0.5).contains(std)), "{what}");
}

#[test]
fn points_are_sampled_rightly_at_any_offset_and_scale() {
    let sandbox = Sandbox::new();
    for (offset, scale) in
        [(100.0, [1.0; 2]), (0.0, [1e3; 2]), (1e-3, [1e-6; 2]), (0.0, [1.0, 1e5])]
    {
        let scale = ndarray::arr1(&scale);
        sandbox.write_npy("d.npy", &(clusters() * &scale + offset));
        for model in [
            "optimal",
            "optimal sampling.sampler=ddpm",
            "gaussian_mixture model.params.components=2 sampling.sampler=heun",
            "mlp model.params.width=64 train.steps=5000 train.batch_size=128 train.learning_rate=3e-3",
        ] {
            let sampling = "sampling.num_samples=500 sampling.num_inference_steps=50";
            let samples =
                sandbox.samples(&format!("run dataset.path=d.npy {sampling} model.name={model}"));
            let samples = (samples.into_dimensionality::<Ix2>().unwrap() - offset) / &scale;
            assert_are_the_clusters(samples, &format!("{model} at {offset} and {scale}"));
        }
    }
}

#[test]
fn the_library_samples_far_points_rightly_too() {
    let dataset = Dataset::from_floats((clusters() * 50.0 + 1e3).flatten().to_vec(), &[2]).unwrap();
    let optimal = tweedie::closed_form::Optimal::exact(&dataset).unwrap();
    let plan = Sampler::Ddim.plan(&Schedule::default(), 50, Spacing::Leading).unwrap();
    let steps = tweedie::sample(&optimal, &dataset, plan, Key::for_samples(0, 0..500)).unwrap();
    assert_are_the_clusters((steps.last().unwrap().unwrap().x0 - 1e3) / 50.0, "optimal");
}

#[test]
fn a_checkpoint_remembers_where_its_data_lay() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("d.npy", &(clusters() * 1e3 + 1e4));
    let words = "dataset.path=d.npy model.name=mlp";
    let trained = sandbox.tweedie(&format!("train {words} train.steps=20"));
    let from_path =
        format!("run {words} dataset.subset_size=3 model.params.path={}", trained.display());
    assert_eq!(
        sandbox.samples(&from_path),
        sandbox.samples(&format!("run {words} train.steps=20"))
    );
}

#[test]
fn denoise_and_data_that_suits_the_schedule_are_not_adapted() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &array![[3.0_f32, -1.0]]);
    let denoise = "denoise --input x.npy --output y.npy --timestep 500";
    for (scale, command) in [(0.13, "run"), (3.0, "run"), (1e3, denoise)] {
        sandbox.write_npy("d.npy", &(clusters() * scale + 0.5));
        let [adapted, plain] = [true, false].map(|adapt| {
            let path = sandbox.tweedie(&format!(
                "{command} dataset.path=d.npy model.name=wiener schedule.adapt={adapt}"
            ));
            floats(if path.is_dir() { path.join("samples.npy") } else { path })
        });
        assert_eq!(adapted, plain, "{scale}");
    }
}

#[test]
fn ten_steps_of_ddpm_have_the_spread_that_diffusers_gives() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("d.npy", &(normals(0, 4000, 4) * 0.3));
    let line =
        "run dataset.path=d.npy model.name=wiener sampling.sampler=ddpm sampling.num_samples=2000";
    assert!((sandbox.samples(line).std(0.0) - 0.171).abs() < 0.01);
    assert!(sandbox.samples(&format!("{line} sampling.variance=large")).std(0.0) > 0.33);
}

#[test]
fn images_sample_alike_as_bytes_and_as_floats() {
    let sandbox = Sandbox::new();
    let bytes = normals(0, 200, 16).mapv(|value| if value > 0.0 { 255_u8 } else { 0 });
    let bytes = bytes.into_shape_with_order((200, 1, 4, 4)).unwrap();
    sandbox.write_npy("bytes.npy", &bytes);
    sandbox.write_npy("floats.npy", &bytes.mapv(|pixel| f32::from(pixel) / 255.0));
    let samples = |words: &str| -> [ArrayD<f32>; 2] {
        ["bytes.npy", "floats.npy dataset.value_range=[0,1]"].map(|data| {
            sandbox.samples(&format!("run model.name=wiener dataset.path={data} {words}"))
        })
    };
    let [clipped, unclipped, resized] =
        ["", "sampling.clip=false", "dataset.resolution=3"].map(samples);
    assert!(
        largest_gap(&clipped[0], &clipped[1]) < 1e-4
            && largest_gap(&unclipped[0], &unclipped[1]) < 1e-4
    );
    assert!(
        largest_gap(&clipped[0], &unclipped[0]) > 0.1
            && largest_gap(&resized[0], &resized[1]) < 0.02
    );
}

/// With many neighbours and almost no noise, the answer is the input, whatever lies beside it.
#[test]
fn a_wide_column_does_not_blur_local_wiener_in_the_others() {
    let (sandbox, schedule, registry) = (Sandbox::new(), Schedule::default(), tweedie::registry());
    let points = normals(0, 3000, 3) * array![1e5, 1.0, 1.0];
    let dataset = Dataset::from_floats(points.flatten().to_vec(), &[3]).unwrap();
    let (cache, level) = (Cache::new(sandbox.path("cache")), schedule.levels()[0]);
    let context = Context::new(&dataset, &schedule, &cache, &registry);
    let model = LocalWiener::fit(LocalWienerParams::default(), &context).unwrap();
    let clean = normals(1, 20, 3) * array![1e5, 1.0, 1.0];
    let x = &clean * level.signal() as f32;
    let x0 = model.denoise(x.view(), level, &Key::for_samples(0, 0..20)).unwrap();
    let narrow = ndarray::s![.., 1..];
    assert!(largest_gap(&x0.slice(narrow), &clean.slice(narrow)) < 2e-3);
}
