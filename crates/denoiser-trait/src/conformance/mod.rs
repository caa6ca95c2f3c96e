//! Tests any denoiser on generated datasets, shapes and noise levels. It needs the `conformance` feature.
//!
//! ```
//! use tweedie_denoiser_trait::conformance::{Conformance, Property};
//! use tweedie_denoiser_trait::ndarray::{Array2, ArrayView2};
//! use tweedie_denoiser_trait::{Denoiser, Key, Level, Result};
//!
//! struct Shrink;
//!
//! impl Denoiser for Shrink {
//!     fn denoise(&self, x: ArrayView2<f32>, level: Level, _: &[Key]) -> Result<Array2<f32>> {
//!         Ok(&x * level.signal() as f32)
//!     }
//! }
//!
//! Conformance::of(|_| Ok(Shrink)).check(&[Property::SymmetricPsdJacobian])?;
//! let broken = Conformance::of(|_| Ok(Shrink)).check(&[Property::WithinDataRange]);
//! assert!(broken.is_err_and(|violation| violation.property == Property::WithinDataRange));
//! # Ok::<(), tweedie_denoiser_trait::conformance::Violation>(())
//! ```

mod case;
mod jacobian;
mod property;
mod trial;

use std::fmt;

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError, TestRunner};
use serde_json::Value;
pub use serde_json::json;

use self::case::{Case, Shapes};
pub use self::property::Property;
use self::trial::Trial;
use crate::schedule::Schedule;
use crate::{Context, Denoiser, Registry, Result};

/// A quarter of a grey level, which every denoiser is meant to be within.
const TOLERANCE: f32 = 2e-3;
const CASES: u32 = 64;

type Factory<'a> = Box<dyn Fn(&Context) -> Result<Box<dyn Denoiser>> + 'a>;

/// A denoiser to test, and the data to test it on.
pub struct Conformance<'a> {
    build: Factory<'a>,
    registry: Registry,
    shapes: Shapes,
    schedule: Option<Schedule>,
    tolerance: f32,
}

impl<'a> Conformance<'a> {
    /// The denoiser that `build` makes from each generated dataset.
    pub fn of<D: Denoiser + 'static>(build: impl Fn(&Context) -> Result<D> + 'a) -> Self {
        let build: Factory = Box::new(move |context| Ok(Box::new(build(context)?)));
        Self {
            build,
            registry: Registry::default(),
            shapes: Shapes::Any,
            schedule: None,
            tolerance: TOLERANCE,
        }
    }

    /// The model `name` among those that `register` adds. `params` is as in a config: `json!({})` for
    /// the defaults.
    pub fn of_model(register: impl FnOnce(&mut Registry), name: &'a str, params: Value) -> Self {
        let mut kit = Self::of(move |context| context.registry.get(name)?.build(&params, context));
        register(&mut kit.registry);
        kit
    }

    /// Leaves out points. Images have 1 to 3 channels and sides of 3 to 7, and hold bytes or floats.
    #[must_use]
    pub fn on_images(self) -> Self {
        Self { shapes: Shapes::Images, ..self }
    }

    /// Makes only examples of this `shape`, for a network that takes no other.
    #[must_use]
    pub fn on_shape(self, shape: &[usize]) -> Self {
        Self { shapes: Shapes::Only(shape.into()), ..self }
    }

    /// Takes its levels from this `schedule` alone, for a network that knows no other.
    #[must_use]
    pub fn on_schedule(self, schedule: Schedule) -> Self {
        Self { schedule: Some(schedule), ..self }
    }

    /// How far apart two values may be and still count as equal, in place of 2e-3.
    #[must_use]
    pub fn within(self, tolerance: f32) -> Self {
        Self { tolerance, ..self }
    }

    /// Checks [what every denoiser must do](Property::ALWAYS), and then the `declared` properties.
    ///
    /// The cases are the same each time, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` is set.
    pub fn check(&self, declared: &[Property]) -> Result<(), Violation> {
        Property::ALWAYS.iter().chain(declared).try_for_each(|&property| self.check_only(property))
    }

    /// Checks one property.
    pub fn check_only(&self, property: Property) -> Result<(), Violation> {
        let mut config =
            Config { failure_persistence: None, max_shrink_iters: 512, ..Config::default() };
        if std::env::var_os("PROPTEST_CASES").is_none() {
            config.cases = CASES;
        }
        if config.rng_seed == RngSeed::Random {
            config.rng_seed = RngSeed::Fixed(0);
        }
        let test = |case: Case| {
            let trial = Trial::new(self, &case, property.level(&case));
            trial.and_then(|trial| property.check(&trial)).map_err(TestCaseError::fail)
        };
        let cases = Case::any(&self.shapes, self.schedule.clone());
        let (finding, case) = match TestRunner::new(config).run(&cases, test) {
            Ok(()) => return Ok(()),
            Err(TestError::Fail(reason, case)) => (reason, case.describe(property.level(&case))),
            Err(TestError::Abort(reason)) => (reason, String::new()),
        };
        Err(Violation { property, finding: finding.to_string(), case })
    }
}

/// A property that does not hold.
#[derive(Clone, thiserror::Error)]
#[error("the denoiser should {property}, but {finding}.\nThe smallest case found has {case}")]
#[non_exhaustive]
pub struct Violation {
    /// Which one.
    pub property: Property,
    /// What happened instead.
    pub finding: String,
    /// The dataset and the level, in words.
    pub case: String,
}

/// In words too, since this is what a test prints.
impl fmt::Debug for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.property)
    }
}
