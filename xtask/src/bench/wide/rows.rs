//! The wide table's rows, and how each side is asked for one.

use Job::{Draw, Fit, Load, Measure, Sample, Train};

#[derive(Clone, Copy, PartialEq)]
pub enum Job {
    Sample,
    Fit,
    Load,
    Measure,
    Draw,
    Train,
}

impl Job {
    pub fn name(self) -> &'static str {
        ["sample", "fit", "load", "measure", "draw", "train"][self as usize]
    }
}

pub struct Row {
    pub job: Job,
    /// One that `wide_data.py` makes.
    pub file: &'static str,
    /// The peer's `name=value` words.
    words: &'static str,
}

const IMAGES: &str = "images.npy";
const LARGE: &str = "large.npy";
const LATENTS: &str = "latents.npy";
const POINTS: &str = "points.npy";

/// Those with networks come last, since they need another build.
const ROWS: &[(Job, &str, &str)] = &[
    (Sample, IMAGES, "model=optimal samples=1"),
    (Sample, IMAGES, "model=optimal samples=4096 subset=2000"),
    (Sample, IMAGES, "model=optimal samples=8 subset=2000 steps=1000"),
    (Sample, LARGE, "model=optimal samples=8"),
    (Sample, LATENTS, "model=optimal samples=1"),
    (Sample, LATENTS, "model=optimal samples=256"),
    (Sample, POINTS, "model=optimal samples=4096"),
    (Sample, IMAGES, "model=optimal samples=32 sampler=ddpm"),
    (Sample, IMAGES, "model=optimal samples=32 sampler=heun"),
    (Sample, IMAGES, "model=optimal samples=32 sampler=one_shot"),
    (Sample, LARGE, "model=scfdm samples=8 num_noise=8 smoothing_std=0.5"),
    (Sample, POINTS, "model=scfdm samples=4096 subset=4000 num_noise=4 smoothing_std=0.1"),
    (Sample, IMAGES, "model=nearest_dataset samples=1"),
    (Sample, IMAGES, "model=nearest_dataset samples=4096 subset=2000"),
    (Sample, LATENTS, "model=nearest_dataset samples=8"),
    (Sample, POINTS, "model=nearest_dataset samples=4096"),
    (Sample, IMAGES, "model=wiener samples=1"),
    (Sample, LATENTS, "model=wiener samples=4096"),
    (Sample, LATENTS, "model=wiener samples=8 steps=1000"),
    (Sample, LARGE, "model=wiener samples=64 subset=1500"),
    (Sample, POINTS, "model=wiener samples=4096 steps=1000"),
    (Sample, LATENTS, "model=gaussian_mixture samples=256 components=5"),
    (Sample, POINTS, "model=gaussian_mixture samples=4096 components=20"),
    (
        Sample,
        IMAGES,
        "model=pca_locality samples=1 subset=2000 mask_threshold=0.05 softmax_block=512",
    ),
    (
        Sample,
        LATENTS,
        "model=pca_locality samples=8 subset=4000 mask_threshold=0.05 softmax_block=512",
    ),
    (Sample, IMAGES, "model=ls samples=1 patch_size=5"),
    (Sample, IMAGES, "model=ls samples=4096 subset=64 steps=2 patch_size=5"),
    (Sample, LARGE, "model=ls samples=8 subset=1000 patch_size=9"),
    (Sample, LATENTS, "model=ls samples=8 patch_size=5"),
    (Sample, IMAGES, "model=pspc_square samples=1 subset=500 steps=1000 patch_size=6"),
    (Sample, LARGE, "model=pspc_square samples=8 subset=1000 patch_size=10"),
    (Sample, LATENTS, "model=pspc_square samples=8 patch_size=4"),
    (Sample, LARGE, "model=els samples=1 subset=16 patch_size=9"),
    (Sample, LATENTS, "model=els samples=8 subset=500 patch_size=5"),
    (Sample, IMAGES, "model=local_wiener samples=1"),
    (Sample, LATENTS, "model=local_wiener samples=64"),
    (Sample, POINTS, "model=local_wiener samples=4096 num_neighbors=256"),
    (Sample, LATENTS, "model=hnsw samples=256 subset=10000 num_neighbors=50"),
    (Sample, POINTS, "model=hnsw samples=4096 num_neighbors=50"),
    (Fit, IMAGES, "model=wiener"),
    (Fit, LARGE, "model=wiener subset=1500"),
    (Fit, LATENTS, "model=wiener"),
    (Fit, LATENTS, "model=gaussian_mixture components=5"),
    (Fit, POINTS, "model=gaussian_mixture components=20"),
    (Fit, LATENTS, "model=local_wiener"),
    (Fit, IMAGES, "model=auto_ls subset=640"),
    (Fit, LATENTS, "model=blend"),
    (Fit, IMAGES, "model=hnsw subset=10000 num_neighbors=50"),
    (Fit, POINTS, "model=hnsw num_neighbors=50"),
    (Load, IMAGES, ""),
    (Load, LATENTS, ""),
    (Load, "images.npz", ""),
    (Load, "images.idx.gz", ""),
    (Load, "data_batch_1", ""),
    (Load, "points.csv", ""),
    (Load, "png", ""),
    (Load, "jpeg", ""),
    (Load, "photos", "resolution=64"),
    (Load, "images.zip", ""),
    (Load, "images.parquet", ""),
    (Measure, IMAGES, "samples=4096"),
    (Measure, POINTS, "samples=4096"),
    (Measure, IMAGES, "samples=1024 subset=4000 metric=likeness"),
    (Measure, IMAGES, "samples=8 metric=denoising_error"),
    (Measure, IMAGES, "samples=8 subset=2000 metric=sensitivity"),
    (Draw, IMAGES, "pictures=21"),
    (Draw, IMAGES, "pictures=5376"),
    (Measure, IMAGES, "samples=16 subset=16 metric=dinov2"),
    (Train, POINTS, "model=mlp steps=2000 batch_size=256"),
    (Train, IMAGES, "model=unet steps=20 batch_size=16"),
];

pub fn all() -> Vec<Row> {
    ROWS.iter().map(|&(job, file, words)| Row { job, file, words }).collect()
}

impl Row {
    pub fn name(&self) -> String {
        let words = self.words.replace("model=", "").replace("metric=", "");
        format!("{} {} {words}", self.job.name(), self.file).trim_end().into()
    }

    pub fn has_network(&self) -> bool {
        self.job == Train || self.words.contains("dinov2")
    }

    pub fn for_peer(&self) -> impl Iterator<Item = &str> {
        self.words.split_whitespace()
    }

    /// Overrides for the same work, and for as little else as a run allows.
    pub fn for_tweedie(&self) -> Vec<String> {
        let mut words = vec!["sampling.num_samples=1".to_owned()];
        if self.job != Draw {
            words.push("metrics.output.save_intermediate_images=false".into());
        }
        if matches!(self.job, Fit | Load | Train) {
            words.push("sampling.num_inference_steps=1".into());
        }
        let pairs = self.for_peer().filter_map(|word| word.split_once('='));
        let translated = pairs.map(|(name, value)| self.translate(name, value));
        words.extend(translated.collect::<Vec<_>>().join(" ").split_whitespace().map(Into::into));
        words
    }

    fn translate(&self, name: &str, value: &str) -> String {
        let key = match (name, value) {
            ("model", "hnsw") => return "model.params.index=hnsw".into(),
            ("model", "auto_ls") => return "model.name=ls".into(),
            ("metric", "likeness") => return "metrics.distribution=true".into(),
            ("metric", "dinov2") => {
                return "metrics.distribution.features=facebook/dinov2-small".into();
            }
            ("metric", _) => return format!("metrics.{value}=true"),
            // A sample has a picture of its own, and two at each of ten steps.
            ("pictures", _) => {
                return format!("sampling.num_samples={}", value.parse().unwrap_or(0) / 21);
            }
            ("model", _) => "model.name",
            ("samples", _) => "sampling.num_samples",
            ("sampler", _) => "sampling.sampler",
            ("steps" | "batch_size", _) if self.job == Train => &format!("train.{name}"),
            ("steps", _) => "sampling.num_inference_steps",
            ("subset", _) => "dataset.subset_size",
            ("resolution", _) => "dataset.resolution",
            _ => &format!("model.params.{name}"),
        };
        format!("{key}={value}")
    }
}
