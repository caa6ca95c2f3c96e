//! Examples that a model has not seen, to fit its params on or to measure it by.

use std::num::NonZeroUsize;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use crate::{Context, Dataset, Result};

/// What held-out examples are for. The two take them from opposite ends of one fixed random order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Choosing a model's params. It never gets the examples that the run measures on.
    Fitting,
    /// Judging the finished model.
    Measuring,
}

/// Examples to try a denoiser on, and the examples that it may then use. No example is among both.
pub struct HeldOut {
    /// At least one.
    pub examples: Dataset,
    /// Indices into the context's dataset, in a fixed random order. At least one.
    pub training: Vec<usize>,
}

impl HeldOut {
    /// Up to `most` examples of the context's holdout. If it has none to spare, they are the dataset's own,
    /// and a fifth of it at most. `None` if the dataset has too few distinct examples for that.
    pub fn of(context: &Context, purpose: Purpose, most: NonZeroUsize) -> Result<Option<Self>> {
        let (dataset, measured) = (context.dataset, context.measured);
        let reserved = measured.filter(|_| purpose == Purpose::Fitting);
        let mut order = Vec::from_iter(0..dataset.len());
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(0));
        let own = |purpose, count: NonZeroUsize| {
            let count = count.get().min(order.len().div_ceil(5));
            dataset.subset(match purpose {
                Purpose::Fitting => &order[order.len() - count..],
                Purpose::Measuring => &order[..count],
            })
        };
        let without = |examples: Dataset, taken: Option<Dataset>| match taken {
            Some(taken) => examples.subset(&examples.apart_from(&taken)),
            None => Some(examples),
        };

        let mut taken = reserved.and_then(|count| own(Purpose::Measuring, count));
        if let Some(examples) = (context.holdout)(purpose, most)? {
            let measuring = reserved.map(|count| (context.holdout)(Purpose::Measuring, count));
            if let Some(examples) = without(examples, measuring.transpose()?.flatten()) {
                return Ok(Some(Self { examples, training: order }));
            }
            taken = None;
        }
        let Some(examples) = own(purpose, most).and_then(|own| without(own, taken)) else {
            return Ok(None);
        };
        let kept = dataset.apart_from(&examples);
        order.retain(|index| kept.binary_search(index).is_ok());
        Ok((!order.is_empty()).then_some(Self { examples, training: order }))
    }

    /// The training examples in the order of `dataset`, unless they are all of it.
    pub fn rest_of(&self, dataset: &Dataset) -> Option<Dataset> {
        let mut training = self.training.clone();
        training.sort_unstable();
        (training.len() < dataset.len()).then(|| dataset.remainder(&training))?
    }
}
