//! Prints the median seconds of one call of a config's model, for the benchmark to set beside Python's.

use std::time::{Duration, Instant};

use tweedie::schedule::initial_noise;
use tweedie::{Config, Key, Level, Workbench, predict};

fn main() -> tweedie::Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1).filter(|word| word.contains('=')));
    let config = Config::load(None, &words)?;
    let (dataset, model) = Workbench::new(&tweedie::registry()).fit(&config)?;
    let keys = Key::for_samples(0, 0..config.sampling.num_samples.map_or(1, usize::from));
    let (x, level) = (initial_noise(&keys, dataset.width()), Level::from_sigma(1.0)?);
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_secs(1) {
        let call = Instant::now();
        predict(&model, x.view(), level, &keys)?;
        times.push(call.elapsed());
    }
    times.sort();
    println!("{}", times[times.len() / 2].as_secs_f64());
    Ok(())
}
