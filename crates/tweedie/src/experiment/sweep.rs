//! Works through an experiment's runs, past those that are finished and those that fail.

use std::iter::{from_fn, repeat};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use tweedie_data::{AtPath, Progress};
use tweedie_eval::{Findings, Listing, Report};
use tweedie_kernels::Cancellation;

use super::{Conclusion, Experiment, Failure, Home, Shard, results};
use crate::config::Planned;
use crate::output::{describe_run, read_json};
use crate::points::{self, Centres};
use crate::run::{self, FINDINGS, Finished, Piece};
use crate::setup::Setup;
use crate::{Device, Error, Result};

/// The files of the first run that an experiment also keeps at its top.
const SHARED_FILES: [&str; 4] = ["samples.npy", "metrics.json", "grid.png", "loss.png"];
const WHOLE: Piece = Piece { index: 0, count: 1 };

impl Experiment<'_> {
    pub fn run_shard(&self, shard: Shard) -> Result<(PathBuf, Vec<Failure>)> {
        self.check_devices()?;
        let home = Home::open(&self.config, self.key()?, true)?;
        let failure = |(index, error): (usize, Error)| Failure {
            name: self.runs[index].name.clone(),
            cause: error.to_string(),
        };
        let errors = self.work_through(&home, shard.share(self.runs.len()))?;
        Ok((home.path, errors.into_iter().map(failure).collect()))
    }

    /// Does the runs that are missing, and sums up all of them.
    pub(super) fn finish_sweep(&self, home: &Home) -> Result<Conclusion> {
        let (_lock, staging) = (home.lock()?, home.staging()?);
        let (folder, metrics) = (staging.path(), &self.config.metrics);
        let about_points = metrics.forward_process.is_some() || metrics.clusters.is_some();
        let base = about_points.then(|| Setup::new(&self.config, self.stock)).transpose()?;
        let mut tables = Vec::from_iter(
            base.as_ref().map_or(Ok(None), |base| points::forward_process(base, folder))?,
        );

        let takes_any = self.runs.iter().any(|run| run.config.experiment.takes_any_gpu());
        let mut errors =
            self.work_on_all(home, &if takes_any { Device::all_cuda() } else { Vec::new() })?;
        // One cause for every run is a fault in the config, of which a report would say no more.
        let alike =
            |[(_, one), (_, next)]: &[(usize, Error); 2]| one.to_string() == next.to_string();
        if errors.len() == self.runs.len() && errors.array_windows().all(alike) {
            return Err(errors.swap_remove(0).1);
        }
        let mut entries = Vec::new();
        for (index, run) in self.runs.iter().enumerate() {
            let error = errors.iter().find(|(failed, _)| *failed == index);
            let mut outcome = match error {
                Some((_, error)) => Err(error.to_string()),
                None => Ok(read_json::<Findings>(&home.run(&run.folder).join(FINDINGS))?),
            };
            if let (Ok(findings), Report::MOST_SHOWN..) = (&mut outcome, index) {
                findings.preview = Default::default();
            }
            entries.push(run.entry(outcome));
        }
        tables.extend(base.map_or(Ok(None), |base| self.compare_clusters(&base, home, folder))?);

        let first = home.run(&self.runs[0].folder);
        for name in SHARED_FILES.into_iter().filter(|name| first.join(name).exists()) {
            std::fs::copy(first.join(name), folder.join(name)).at(folder.join(name))?;
        }
        let samples = self.samples_of(&self.runs[0], home)?.map(|(_, samples)| samples);
        let conclusion =
            self.conclude(&self.config, samples.unwrap_or_default(), entries, tables, folder)?;
        home.add_files(folder)?;
        drop(staging);
        if errors.is_empty() {
            home.mark_finished()?;
        }
        Ok(conclusion)
    }

    /// Does every run, on several `gpus` if there are that many.
    fn work_on_all(&self, home: &Home, gpus: &[Device]) -> Result<Vec<(usize, Error)>> {
        let (waiting, cancellation) = (Mutex::new(0..self.runs.len()), Cancellation::obeyed());
        let next = || waiting.lock().ok()?.next();
        let work = |&gpu| {
            cancellation.obey();
            let (config, runs, command) =
                (self.config.clone(), self.runs.clone(), self.command.clone());
            Experiment { config, runs, command, stock: &self.stock.for_gpu(gpu) }
                .work_while_well(home, next)
        };
        let mut left = Vec::new();
        if gpus.len() > 1 && self.runs.len() > 1 {
            thread::scope(|scope| {
                for worker in Vec::from_iter(gpus.iter().map(|gpu| scope.spawn(|| work(gpu)))) {
                    left.extend(worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
                }
            });
        }
        // A run that failed there has one more try, since its GPU may have been at fault.
        left.sort_unstable();
        self.work_through(home, left.into_iter().chain(from_fn(next)).zip(repeat(WHOLE)))
    }

    /// Takes the `next` run until two fail in a row, so that a broken GPU does not take them all.
    /// Returns those that it did not do: the failed, and those that were finished already.
    fn work_while_well(&self, home: &Home, next: impl Fn() -> Option<usize>) -> Vec<usize> {
        let (mut left, mut in_a_row) = (Vec::new(), 0);
        while in_a_row < 2
            && let Some(index) = next()
        {
            let outcome = self.attempt(index, WHOLE, home);
            in_a_row = if outcome.is_ok() { 0 } else { in_a_row + 1 };
            left.extend((!matches!(outcome, Ok(false))).then_some(index));
        }
        left
    }

    /// Returns the errors, each with its run's index.
    fn work_through(
        &self,
        home: &Home,
        jobs: impl Iterator<Item = (usize, Piece)>,
    ) -> Result<Vec<(usize, Error)>> {
        let (mut errors, mut kept) = (Vec::new(), 0);
        for (index, piece) in jobs {
            match self.attempt(index, piece, home) {
                Ok(was_finished) => kept += usize::from(was_finished),
                // Another build is needed, which will start over.
                Err(error @ Error::NotBuiltIn { .. }) => return Err(error),
                Err(error) => errors.push((index, error)),
            }
        }
        if kept > 0 {
            let count = self.runs.len();
            self.stock.narrator.note(&format!(
                "{kept} of {count} runs were finished already; --fresh repeats them"
            ));
        }
        Ok(errors)
    }

    /// [`Self::work_on`] for run number `index`, with a panic as an error.
    fn attempt(&self, index: usize, piece: Piece, home: &Home) -> Result<bool> {
        self.stock.narrator.begin_run(index, self.runs.len());
        // A user's own model may panic, and the panic has printed its message.
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.work_on(&self.runs[index], piece, home)));
        // Work that was cancelled has not failed, and the later runs are not wanted either.
        Cancellation::checkpoint();
        outcome.unwrap_or_else(|_| Err(Error::model("it panicked")))
    }

    /// Returns whether the run was finished already.
    fn work_on(&self, run: &Planned, piece: Piece, home: &Home) -> Result<bool> {
        let setup = Setup::new(&run.config, self.stock)?;
        let (key, is_sweep) = (setup.run_key()?, self.config.is_sweep());
        if is_sweep && home.has(&run.folder, key)? {
            return Ok(true);
        }
        if is_sweep && piece == WHOLE {
            let staging = home.staging()?;
            describe_run(&run.config, Some(key), staging.path())?;
            let Finished { settled, findings, .. } =
                run::run(&setup, staging.path(), Some(&home.tapes()))?;
            results::write_report(
                &self.command,
                &settled,
                &[run.entry(Ok(findings))],
                staging.path(),
            )?;
            home.add_run(&run.folder, &staging)?;
        } else {
            run::run_piece(&setup, piece, &home.tapes())?;
        }
        Ok(false)
    }

    /// `None` unless the run has finished.
    fn samples_of(
        &self,
        run: &Planned,
        home: &Home,
    ) -> Result<Option<(Setup<'_>, ndarray::Array2<f32>)>> {
        let path = home.run(&run.folder).join("samples.npy");
        let read = || {
            let setup = Setup::new(&run.config, self.stock)?;
            setup.read_batch(&path).map(|samples| (setup, samples))
        };
        path.exists().then(read).transpose()
    }

    fn compare_clusters(
        &self,
        base: &Setup,
        home: &Home,
        folder: &Path,
    ) -> Result<Option<Listing>> {
        let mut gathered = Vec::new();
        for run in self.runs.iter().filter(|run| run.config.metrics.clusters.is_some()) {
            if let Some((setup, samples)) = self.samples_of(run, home)?
                && let Some(centres) = Centres::of(&setup)?
            {
                let found = centres.gather(samples.view());
                gathered.push((&*run.name, samples, found));
            }
        }
        points::compare_clusters(base, gathered, folder)
    }
}

#[test]
fn several_devices_share_out_a_sweep_and_keep_its_errors_in_order() {
    let (root, registry) = (tempfile::tempdir().unwrap(), crate::registry());
    let words = ["dataset.subset_size=20", "model.name=ls", "grid.model.params.patch_size=[3,5,7]"];
    let mut config = crate::Config::load(None, &words).unwrap();
    config.paths.root = root.path().into();
    let stock = crate::stock::Stock::new(&registry, std::sync::Arc::new(tweedie_data::Quiet));
    let mut experiment = Experiment::plan(&config, &stock).unwrap();
    experiment.runs[1].config.dataset.path = Some(root.path().join("absent.npy"));
    let home = Home::open(&experiment.config, experiment.key().unwrap(), false).unwrap();
    let errors = experiment.work_on_all(&home, &[Device::Cpu; 2]).unwrap();
    assert!(matches!(errors[..], [(1, _)]));
    let finished = experiment.runs.iter().map(|run| home.run(&run.folder).join(FINDINGS).exists());
    assert_eq!(Vec::from_iter(finished), [true, false, true]);
}
