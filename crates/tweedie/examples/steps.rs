//! Watches any model's prediction settle: `cargo run --release --example steps -- model.name=wiener`

use tweedie::schedule::{Sampler, Schedule, Spacing};
use tweedie::{Config, Key, Result, Workbench};

fn main() -> Result<()> {
    let config = Config::load(None, &Vec::from_iter(std::env::args().skip(1)))?;
    let (dataset, denoiser) = Workbench::new(&tweedie::registry()).fit(&config)?;
    let plan = Sampler::Ddim.plan(&Schedule::default(), 10, Spacing::Leading)?;
    for step in tweedie::sample(&denoiser, &dataset, plan, Key::for_samples(42, 0..8))? {
        let step = step?;
        println!("t = {:3}: the prediction's std is {:.3}", step.timestep, step.x0.std(0.0));
    }
    Ok(())
}
