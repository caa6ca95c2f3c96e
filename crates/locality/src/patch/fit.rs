//! Fits `patch_size: auto`, on as many images as a fixed amount of work allows.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use ndarray::{Array2, s};
use tweedie_denoiser_trait::data::Fingerprint;
use tweedie_denoiser_trait::kernels::Windows;
use tweedie_denoiser_trait::schedule::add_noise;
use tweedie_denoiser_trait::{
    Context, Denoiser, Error, HeldOut, Key, Level, Nested, Purpose, Result, posterior, table_of,
};

use super::{PatchMethod, check_size, image_shape};

/// Raise it when the same data would be fitted differently.
const VERSION: u32 = 2;
/// The fit ignores the run's seed, so that runs with different seeds use the same denoiser.
const SEED: u64 = 0;
const MOST_LEVELS: usize = 10;
/// What one trial of one size may cost, in values that `ls` would score.
/// A whole fit is about 45 trials, and then takes about 15 seconds on two cores.
const WORK: usize = 4_000_000_000;
const MOST_QUERIES: usize = 64;
/// A network takes long over each.
const MOST_TAUGHT_QUERIES: usize = 12;
/// Fewer would leave vector lanes idle.
const FEWEST_IMAGES: usize = 64;
/// The search goes on past this many sizes in a row that are no better.
const PATIENCE: usize = 2;
/// At high noise all sizes do almost alike, so going back to a smaller one takes a clear gain.
const SHRINKING_MARGIN: f64 = 1.02;

/// The best size at each of up to ten evenly spaced timesteps.
pub fn sizes<M: PatchMethod>(
    method: &M,
    teacher: Option<&Nested>,
    context: &Context,
) -> Result<BTreeMap<usize, usize>> {
    let shape = image_shape::<M>(context)?;
    let candidates = candidates(method, shape);
    let pixels = shape[1] * shape[2];
    // Weighing a pixel costs about as much as one more channel.
    let pairs = WORK / (pixels * (shape[0] + 1)) / method.cost_per_value(pixels);
    if pairs < FEWEST_IMAGES / 2 {
        let cause =
            "these images are too large to fit it soon: give a size, or lower dataset.resolution";
        return Err(Error::setting(super::KEY, cause));
    }
    let most = if teacher.is_some() { MOST_TAUGHT_QUERIES } else { MOST_QUERIES };
    let Some(split) = Split::new((pairs / 16).isqrt().clamp(1, most), pairs, context)? else {
        // With one image and nothing to hold out, the whole image is the best window.
        return Ok(candidates.last().map(|size| (0, size.get())).into_iter().collect());
    };
    let teacher = teacher.map(|teacher| teacher.build("fit_to", context)).transpose()?;
    let (all, count) =
        (context.schedule.levels(), context.schedule.levels().len().min(MOST_LEVELS));
    let levels =
        Vec::from_iter((0..count).map(|step| step * all.len() / count).map(|t| (t, all[t])));

    // A teacher is known by an answer of its own, which also covers the files that it reads.
    let probe = split.trial(levels[levels.len() / 2].1, teacher.as_deref(), 1)?.wanted;
    let key = context.dataset.fingerprint().with(&(
        (VERSION, M::NAME, method),
        [&split.clean, &probe]
            .map(|batch| batch.as_slice().map(bytemuck::cast_slice::<_, u8>).map(Fingerprint::of)),
        Vec::from_iter(levels.iter().map(|(timestep, level)| (timestep, level.sigma()))),
    ));
    let (table, _) = context.cache.get_or_build("patch-sizes", key, |_| {
        let training = context.dataset.subset(&split.training);
        let images = table_of(training.as_ref().unwrap_or(context.dataset), context.device)?;
        let task = context.cache.progress().start("fitting patch sizes", levels.len() as u64);
        let (mut table, mut best) = (BTreeMap::new(), 0);
        for &(timestep, level) in &levels {
            let Trial { x, wanted } =
                split.trial(level, teacher.as_deref(), split.clean.nrows())?;
            best = descend(best, candidates.len(), |index| {
                let windows = Windows { shape, size: candidates[index] };
                let found = method.mean(&images, x.view(), posterior(level, 1.0), windows);
                Ok((found? - &wanted).fold(0.0, |sum, &gap| sum + f64::from(gap).powi(2)))
            })?;
            table.insert(timestep, candidates[best].get());
            task.advance(1);
        }
        Ok::<_, Error>(table)
    })?;
    Ok(table)
}

/// The sizes that the method allows, up to the whole image, each at least a seventh above the last.
fn candidates<M: PatchMethod>(method: &M, shape: [usize; 3]) -> Vec<NonZeroUsize> {
    let allowed =
        (1..2 * shape[1].max(shape[2])).filter_map(|size| check_size(method, shape, size).ok());
    let mut sizes = Vec::from_iter(allowed);
    let largest = sizes.last().copied();
    sizes.dedup_by(|size, kept| 7 * size.get() < 8 * kept.get() && Some(*size) != largest);
    sizes
}

/// The index below `count` with the least `error`, looking both ways from `start`.
fn descend(start: usize, count: usize, error: impl Fn(usize) -> Result<f64>) -> Result<usize> {
    let (mut best, mut least) = (start, error(start)?);
    let (up, down) = (Vec::from_iter(start + 1..count), Vec::from_iter((0..start).rev()));
    for (way, margin) in [(up, 1.0), (down, SHRINKING_MARGIN)] {
        for index in way {
            if index.abs_diff(best) > PATIENCE {
                break;
            }
            let error = error(index)?;
            if error * margin < least {
                (best, least) = (index, error);
            }
        }
    }
    Ok(best)
}

/// The images that a fit denoises, and those that it denoises them with.
struct Split {
    clean: Array2<f32>,
    /// Indices into the dataset, or none for all of it.
    training: Vec<usize>,
}

struct Trial {
    x: Array2<f32>,
    wanted: Array2<f32>,
}

impl Split {
    /// At most `queries` clean images, and about `pairs` of a clean one and a training one.
    fn new(queries: usize, pairs: usize, context: &Context) -> Result<Option<Self>> {
        let most = NonZeroUsize::new(queries).unwrap_or(NonZeroUsize::MIN);
        let Some(HeldOut { examples, mut training }) =
            HeldOut::of(context, Purpose::Fitting, most)?
        else {
            return Ok(None);
        };
        let clean = examples.to_array();
        training.truncate((pairs / clean.nrows()).max(1).next_multiple_of(FEWEST_IMAGES));
        if training.len() == context.dataset.len() {
            training.clear();
        }
        Ok(Some(Self { clean, training }))
    }

    /// The first `rows` clean images with noise, and what a denoiser should make of them.
    fn trial(&self, level: Level, teacher: Option<&dyn Denoiser>, rows: usize) -> Result<Trial> {
        let (clean, keys) = (self.clean.slice(s![..rows, ..]), Key::for_samples(SEED, 0..rows));
        let x = add_noise(clean, level, &keys)?;
        let wanted = match teacher {
            Some(teacher) => teacher.denoise(x.view(), level, &keys)?,
            None => clean.to_owned(),
        };
        Ok(Trial { x, wanted })
    }
}
