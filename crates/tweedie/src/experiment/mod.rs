//! A config's run or its sweep, whole or in shards, with the tables that sum it up.

mod home;
mod results;
mod shard;
mod sizes;
mod sweep;

use std::path::{Path, PathBuf};

use ndarray::Array2;
use serde_json::{Map, Value};
use tweedie_data::{Fingerprint, Progress};
use tweedie_eval::{Entry, Findings, Listing};

use self::home::Home;
pub use self::shard::{Shard, plan_table};
use crate::config::Planned;
use crate::output::{RunFolder, write_summary};
use crate::points::{self, Centres};
use crate::run::{self, Finished, Tapes};
use crate::setup::Setup;
use crate::stock::Stock;
use crate::{Config, Error, Result};

/// A finished run. For a sweep, the samples and metrics are the first run's, or empty if that failed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Run {
    /// Where its files are.
    pub folder: PathBuf,
    /// One flattened sample to a row, in model units. Training has none.
    pub samples: Array2<f32>,
    /// What `metrics.json` holds.
    pub metrics: Map<String, Value>,
    /// Its figures as text, which `summary.txt` holds too.
    pub summary: String,
    /// Its `report.html`, if it has one.
    pub report: Option<PathBuf>,
    /// The runs of a sweep that failed.
    pub failures: Vec<Failure>,
}

/// One run that failed while others went on.
#[derive(Debug, Clone)]
pub struct Failure {
    /// Its row in tables.
    pub name: String,
    /// The error.
    pub cause: String,
}

pub struct Experiment<'a> {
    /// With its `run_name`, and resolved unless it is a sweep.
    config: Config,
    /// Never empty.
    pub runs: Vec<Planned>,
    stock: &'a Stock<'a>,
    /// What repeats it, from its own folder.
    command: String,
}

/// An experiment's result, before it is known where that will be.
struct Conclusion {
    samples: Array2<f32>,
    entries: Vec<Entry>,
    summary: String,
}

impl<'a> Experiment<'a> {
    /// Checks the config, and loads the data of any run that has a `subset_size`.
    pub fn plan(config: &Config, stock: &'a Stock) -> Result<Self> {
        let mut config = config.clone();
        stock.name_dataset(&mut config);
        let runs = config.runs(stock.registry)?;
        let source = |config: &Config| (config.dataset.name.clone(), config.dataset.path.clone());
        if stock.given.is_some() && runs.iter().any(|run| source(&run.config) != source(&config)) {
            return Err(Error::setting(
                "dataset",
                "a sweep cannot name other datasets while one is given in memory",
            ));
        }
        if !config.is_sweep() {
            config = runs[0].config.clone();
        }
        config.experiment.run_name.get_or_insert_with(|| config.model.name.clone());
        let command = format!("{} run config.yaml", stock.program.name);
        let mut experiment = Self { config, runs, stock, command };
        experiment.lower_sizes();
        Ok(experiment)
    }

    pub fn run(&self, resume: bool) -> Result<Run> {
        self.check_devices()?;
        if self.config.is_sweep() {
            let home = Home::open(&self.config, self.key()?, resume)?;
            let conclusion = self.finish_sweep(&home).inspect_err(|_| home.abandon())?;
            return Ok(self.at(home.path, conclusion));
        }
        let key = (resume && Home::may_be_waiting(&self.config)).then(|| self.key()).transpose()?;
        let Some(home) = key.and_then(|key| Home::find(&self.config, key)) else {
            let setup = Setup::new(&self.config, self.stock)?;
            let folder = RunFolder::create(&self.config, None)?;
            let conclusion = self.run_alone(&setup, folder.path(), None)?;
            return Ok(self.at(folder.publish()?, conclusion));
        };
        let (_lock, staging) = (home.lock()?, home.staging()?);
        let setup = Setup::new(&self.config, self.stock)?;
        let conclusion = self.run_alone(&setup, staging.path(), Some(&home.tapes()))?;
        home.add_files(staging.path())?;
        drop(staging);
        home.mark_finished()?;
        Ok(self.at(home.path, conclusion))
    }

    /// Makes the folder that shards will share.
    pub fn prepare(&self) -> Result<PathBuf> {
        Ok(Home::open(&self.config, self.key()?, true)?.path)
    }

    fn check_devices(&self) -> Result<()> {
        self.runs.iter().try_for_each(|run| run.config.experiment.device().map(drop))
    }

    /// Stands for all of the runs. One whose data cannot be loaded will say so when its turn comes.
    fn key(&self) -> Result<Fingerprint> {
        let key = |run: &Planned| Setup::new(&run.config, self.stock)?.run_key();
        let mut keys = Vec::from_iter(self.runs.iter().map(key));
        if keys.iter().all(Result::is_err) {
            return keys.swap_remove(0);
        }
        self.config.remarks().for_each(|remark| self.stock.narrator.note(&remark));
        let keys = Vec::from_iter(keys.into_iter().map(Result::ok));
        Ok(Fingerprint::of("").with(&(&self.config, keys)))
    }

    fn run_alone(&self, setup: &Setup, folder: &Path, tapes: Option<&Tapes>) -> Result<Conclusion> {
        let mut tables = Vec::from_iter(points::forward_process(setup, folder)?);
        let Finished { settled, samples, findings } = run::run(setup, folder, tapes)?;
        if let Some(centres) = Centres::of(setup)? {
            let gathered = (&*self.runs[0].name, samples.clone(), centres.gather(samples.view()));
            tables.extend(points::compare_clusters(setup, vec![gathered], folder)?);
        }
        self.conclude(&settled, samples, vec![self.runs[0].entry(Ok(findings))], tables, folder)
    }

    fn conclude(
        &self,
        config: &Config,
        samples: Array2<f32>,
        entries: Vec<Entry>,
        mut tables: Vec<Listing>,
        folder: &Path,
    ) -> Result<Conclusion> {
        results::write_csv(&self.runs, &entries, folder)?;
        results::write_report(&self.command, config, &entries, folder)?;
        tables.push(Listing::of_figures(&entries));
        Ok(Conclusion { samples, entries, summary: write_summary(&tables, folder)? })
    }

    fn at(&self, folder: PathBuf, Conclusion { samples, entries, summary }: Conclusion) -> Run {
        let failure = |entry: &Entry| {
            Some(Failure { name: entry.name.clone(), cause: entry.outcome.as_ref().err()?.clone() })
        };
        let failures = entries.iter().filter_map(failure).collect();
        let first = entries.into_iter().next().and_then(|entry| entry.outcome.ok());
        let report = self.config.metrics.output.save_report.then(|| folder.join("report.html"));
        Run {
            folder,
            samples,
            metrics: first.unwrap_or_default().metrics,
            summary,
            report,
            failures,
        }
    }
}

/// Sums up one `run` that no experiment planned, and publishes its `folder`. The program's `action` repeats it.
pub fn conclude_alone(
    stock: &Stock,
    action: &str,
    run: Planned,
    samples: Array2<f32>,
    findings: Findings,
    folder: RunFolder,
) -> Result<Run> {
    let (config, entries) = (run.config.clone(), vec![run.entry(Ok(findings))]);
    let command = format!("{} {action}", stock.program.name);
    let experiment = Experiment { config, runs: vec![run], stock, command };
    let conclusion =
        experiment.conclude(&experiment.config, samples, entries, Vec::new(), folder.path())?;
    Ok(experiment.at(folder.publish()?, conclusion))
}
