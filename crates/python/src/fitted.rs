//! A registered model that Python has fitted, and that can be fitted again to a part of its data.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use tweedie::ndarray::{Array2, ArrayView2, Axis};
use tweedie::{
    Condition, Context, Dataset, Denoiser, Diagnostic, Error, Key, Level, Nested, Placement,
    Pretrained, Result, predict_rows,
};

use crate::bench::Bench;
use crate::crew::locked;

#[derive(Clone)]
pub struct Fitted {
    pub fit: Arc<tweedie::Fitted>,
    /// What its params may name.
    bench: Arc<Bench>,
    /// Whether it holds a network, or a model from Python.
    has_network: bool,
    by_class: Arc<Mutex<HashMap<u32, Self>>>,
}

impl Fitted {
    pub fn new(bench: Bench) -> Result<Self> {
        let (registry, mut has_network) = (bench.registry(), false);
        let fit = bench.workbench(&registry).fitted(&bench.config)?;
        let tweedie::config::Model { name, params, .. } = fit.config.model.clone();
        registry.walk(&Nested::Table { name, params }, &mut |model, _| {
            has_network |= model.may_be_pretrained();
            Ok(())
        })?;
        Ok(Self { fit: fit.into(), bench: bench.into(), has_network, by_class: Arc::default() })
    }

    /// It keeps its own data. But examples that are held out of that data must not reach it.
    pub fn for_context(&self, context: &Context) -> Result<Self> {
        let (own, given) = (&self.fit.dataset, context.dataset);
        if own.shape() != given.shape() {
            let cause =
                format!("it was fitted to examples of {:?}, not {:?}", own.shape(), given.shape());
            return Err(Error::setting("model", cause));
        }
        if given.len() < own.len() && given.comes_from(own) {
            self.refitted(given)
        } else {
            Ok(self.clone())
        }
    }

    /// `None` if it is as good as one that the run had fitted itself.
    pub fn as_pretrained(&self, context: &Context) -> Result<Option<Pretrained>> {
        let (schedule, placement) = match self.has_network {
            true => (Some(self.fit.config.schedule.build()?), self.fit.placement.clone()),
            false if context.dataset.comes_from(&self.fit.dataset) => return Ok(None),
            false => (None, Placement::of(context.dataset)),
        };
        Ok(Some(Pretrained { files: Vec::new(), schedule, placement }))
    }

    fn refitted(&self, dataset: &Dataset) -> Result<Self> {
        Self::new(self.bench.on(dataset, self.fit.config.clone()))
    }

    /// The same model, on the examples of one class alone.
    fn of_class(&self, class: u32) -> Result<Self> {
        if let Some(fitted) = locked(&self.by_class).get(&class) {
            return Ok(fitted.clone());
        }
        let (dataset, refuse) = (&self.fit.dataset, |cause| Error::setting("classes", cause));
        let labels =
            dataset.labels().ok_or_else(|| refuse("the model's dataset has no labels".into()))?;
        let members = Vec::from_iter((0..labels.len()).filter(|&index| labels[index] == class));
        let examples = dataset
            .subset(&members)
            .ok_or_else(|| refuse(format!("no example is of class {class}")))?;
        let fitted = self.refitted(&examples)?;
        Ok(locked(&self.by_class).entry(class).or_insert(fitted).clone())
    }
}

impl Denoiser for Fitted {
    fn denoise(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Array2<f32>> {
        self.fit.denoiser.denoise(x, level, keys)
    }

    fn denoise_rows(
        &self,
        x: ArrayView2<f32>,
        conditions: &[Condition],
        keys: &[Key],
    ) -> Result<Array2<f32>> {
        Condition::check(x, conditions, keys)?;
        let classes = BTreeSet::from_iter(conditions.iter().map(|own| own.class));
        // A network inside may know classes that the data does not.
        if classes.iter().all(Option::is_none)
            || self.has_network && self.fit.dataset.labels().is_none()
        {
            return self.fit.denoiser.denoise_rows(x, conditions, keys);
        }
        let mut x0 = Array2::zeros(x.dim());
        for class in classes {
            let model = class.map_or_else(|| Ok(self.clone()), |class| self.of_class(class))?;
            let rows = Vec::from_iter((0..x.nrows()).filter(|&row| conditions[row].class == class));
            let (conditions, keys): (Vec<_>, Vec<_>) =
                rows.iter().map(|&row| (conditions[row], keys[row])).unzip();
            let part = predict_rows(
                &model.fit.denoiser,
                x.select(Axis(0), &rows).view(),
                &conditions,
                &keys,
            )?;
            rows.iter().zip(part.rows()).for_each(|(&row, part)| x0.row_mut(row).assign(&part));
        }
        Ok(x0)
    }

    fn diagnose(&self, x: ArrayView2<f32>, level: Level, keys: &[Key]) -> Result<Vec<Diagnostic>> {
        self.fit.denoiser.diagnose(x, level, keys)
    }

    fn check_level(&self, level: Level) -> Result<()> {
        self.fit.denoiser.check_level(level)
    }
}
