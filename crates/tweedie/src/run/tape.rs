//! Steps kept on disk. Shards leave theirs for the merge, and a sweep's runs share the baseline's.
//!
//! Replaying them through the ordinary run is what makes a merged result equal to a whole one.

use std::ops::Range;
use std::path::PathBuf;

use ndarray::Array2;
use tweedie_data::{AtPath, Shared};
use tweedie_schedule::Step;

use super::sampling::{Frame, Frames, Sampling};
use crate::output::npy;
use crate::{Cache, Error, Result};

/// A baseline whose tape would pass this many bytes is sampled again by each run.
const MOST_SHARED: usize = 8 << 30;

/// Share `index` of `count` of a run's samples.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Piece {
    pub index: usize,
    pub count: usize,
}

impl Piece {
    pub fn of(self, samples: usize) -> Range<usize> {
        self.index * samples / self.count..(self.index + 1) * samples / self.count
    }
}

/// A folder with one for each sampling's key, and in that one for each range of samples.
pub struct Tapes(pub PathBuf);

/// Each step's `x`, its `x0`, and its shadow if it has one.
pub struct Tape {
    /// For each step, its seconds and whether it has a shadow.
    steps: Vec<(f64, bool)>,
    values: Shared<f32>,
    /// Where the next array starts, and the length of each.
    cursor: usize,
    len: usize,
}

/// The steps of all the samples: from `tapes` as far as they go. `shared` steps are put on them first.
pub fn frames<'a>(
    sampling: &Sampling<'a>,
    tapes: Option<&Tapes>,
    shared: bool,
) -> Result<Frames<'a>> {
    let (start, width) = (sampling.start, sampling.setup.dataset.width());
    let live = || sampling.frames(0..start.count, sampling.label);
    let Some(tapes) = tapes else { return live() };
    let recorded = tapes.recorded(sampling)?;
    let bytes = start.plan.stops().len().saturating_mul(2 * size_of::<f32>() * start.count * width);
    if recorded.is_empty() && !(shared && bytes <= MOST_SHARED) {
        return live();
    }
    let ranges = covering(0..start.count, &recorded).into_iter();
    let mut tapes: Vec<_> =
        ranges.map(|rows| tapes.record(sampling, rows)).collect::<Result<_>>()?;
    let replay = move |(index, &(timestep, level)): (usize, &_)| {
        let (seconds, shadowed) =
            (tapes.iter().map(|tape| tape.steps[index].0).sum(), tapes[0].steps[index].1);
        let mut next = || {
            let values = Vec::from_iter(tapes.iter_mut().map(Tape::next_array)).concat();
            Array2::from_shape_vec((start.count, width), values).map_err(Error::model)
        };
        let step = Step { timestep, level, x: next()?, x0: next()? };
        Ok(Frame { step, shadow: shadowed.then(next).transpose()?, seconds })
    };
    Ok(Box::new(start.plan.stops().iter().enumerate().map(replay)))
}

impl Tape {
    fn next_array(&mut self) -> &[f32] {
        self.cursor += self.len;
        self.values.get(self.cursor - self.len..self.cursor).unwrap_or_default()
    }
}

impl Tapes {
    /// Samples `rows`, unless that is done.
    pub fn record(&self, sampling: &Sampling, rows: Range<usize>) -> Result<Tape> {
        let (key, len) = (sampling.key()?, rows.len() * sampling.setup.dataset.width());
        let folder = self.0.join(key.to_string()).join(format!("{}-{}", rows.start, rows.end));
        let cache = Cache::new(&folder).with_progress(sampling.setup.stock.narrator.clone());
        let (steps, bytes) = cache.get_or_build("steps", key, |file| {
            let write = |frame: Result<Frame>| {
                let Frame { step, shadow, seconds } = frame?;
                for array in [&step.x, &step.x0].into_iter().chain(&shadow) {
                    npy::append(file, array).at(&folder)?;
                }
                Ok((seconds, shadow.is_some()))
            };
            let label = sampling.label.unwrap_or("sampling the baseline");
            sampling.frames(rows, Some(label))?.map(write).collect::<Result<Vec<_>>>()
        })?;
        Ok(Tape {
            steps,
            values: bytes.cast().ok_or("it is misaligned").at(&folder)?,
            cursor: 0,
            len,
        })
    }

    fn recorded(&self, sampling: &Sampling) -> Result<Vec<Range<usize>>> {
        let folders =
            self.0.join(sampling.key()?.to_string()).read_dir().into_iter().flatten().flatten();
        let range = |name: &str| {
            let (start, end) = name.split_once('-')?;
            Some(start.parse().ok()?..end.parse().ok()?)
        };
        Ok(folders.filter_map(|folder| range(folder.file_name().to_str()?)).collect())
    }
}

/// Ranges that make up `all` from end to end: `recorded` ones where they fit, and the gaps between.
fn covering(all: Range<usize>, recorded: &[Range<usize>]) -> Vec<Range<usize>> {
    let (mut ranges, mut start) = (Vec::new(), all.start);
    while start < all.end {
        let usable = || recorded.iter().filter(|rows| !rows.is_empty() && rows.end <= all.end);
        let longest = usable().filter(|rows| rows.start == start).map(|rows| rows.end).max();
        let next = usable().map(|rows| rows.start).filter(|&next| next > start).min();
        let end = longest.or(next).unwrap_or(all.end);
        ranges.push(start..end);
        start = end;
    }
    ranges
}

#[test]
fn pieces_of_different_splits_never_overlap() {
    assert_eq!(
        covering(0..12, &[4..8, 0..3, 6..9, 9..11, 0..2]),
        [0..3, 3..4, 4..8, 8..9, 9..11, 11..12]
    );
}
