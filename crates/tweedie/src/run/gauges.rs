//! What is measured on finished samples, wherever they were made.

use ndarray::{Array2, ArrayView2};
use serde_json::{Value, json};
use tweedie_denoiser_trait::table_of;
use tweedie_eval::{Estimate, Findings, Originals};

use super::distribution::Yardstick;
use crate::points::Centres;
use crate::setup::Setup;
use crate::{Device, Error, Result};

/// Another model's samples, from the same noise.
pub struct Paired {
    pub name: String,
    pub samples: Array2<f32>,
}

pub struct Gauges<'a> {
    setup: &'a Setup<'a>,
    centres: Option<Centres>,
    yardsticks: Vec<Yardstick<'a>>,
}

impl<'a> Gauges<'a> {
    /// Those that the config asks for. They are made first, so that a fault in them wastes no sampling.
    pub fn new(setup: &'a Setup, samples: usize) -> Result<Self> {
        Ok(Self {
            setup,
            centres: Centres::of(setup)?,
            yardsticks: Yardstick::all(setup, samples)?,
        })
    }

    pub fn measure(
        self,
        samples: ArrayView2<f32>,
        paired: Option<&Paired>,
        findings: &mut Findings,
    ) -> Result<()> {
        find_copies(self.setup, samples, findings)?;
        for yardstick in self.yardsticks {
            yardstick.measure(samples, paired, &mut findings.metrics)?;
        }
        if let Value::Object(figures) = json!(self.centres.map(|centres| centres.gather(samples))) {
            findings.metrics.extend(figures);
        }
        paired.inspect(|paired| findings.preview.set_baseline(&paired.name, paired.samples.view()));
        Ok(())
    }
}

fn find_copies(setup: &Setup, samples: ArrayView2<f32>, findings: &mut Findings) -> Result<()> {
    let (dataset, preview) = (&setup.dataset, &mut findings.preview);
    let index = || Ok(Originals::new(dataset, table_of(dataset, Device::Cpu)?));
    let originals = setup.stock.originals.get_or_make(&dataset.fingerprint(), index)?;
    let nearest = originals.nearest(samples).map_err(Error::model)?;
    let copies = nearest.iter().map(|nearest| f64::from(nearest.is_copy()));
    Estimate::of(copies).record("memorized_fraction", &mut findings.metrics);
    if let Some(chance) = originals.chance_level() {
        findings.metrics.insert("memorized_fraction_by_chance".into(), json!(chance));
    }
    let shown = if preview.has_images() {
        nearest.iter().take(preview.room()).map(|nearest| nearest.example).collect()
    } else {
        setup.some_indices(preview.room())
    };
    preview.set_training(dataset.select(&shown).unwrap_or_default().view(), &nearest);
    Ok(())
}
