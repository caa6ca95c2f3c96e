//! Chooses one level's weights, and leaves out what the examples do not clearly ask for.

use faer::prelude::Solve;
use faer::{Col, Mat};
use ndarray::Array2;

use super::Mix;

/// A change must lower the error by this share, to be worth a term's time.
const LEAST_GAIN: f64 = 0.0025;
/// And by this many standard errors. Fitting pure noise seldom does, since it takes a weight that is
/// three of its own standard errors from zero.
const LEAST_CERTAINTY: f64 = 1.5;
/// The most that the weights' sizes may add up to. Larger ones magnify a small difference between terms,
/// which need not be small at the levels nearby that share them.
const MOST_WEIGHT: f64 = 3.0;
/// Keeps equal terms solvable, as a share of the sum of all squares.
const RIDGE: f64 = 1e-12;
const DECIMALS: f64 = 1e4;

/// The squared error of any mix. A mix is a vector: the terms' weights, the offsets, and -1 for the target.
pub struct Errors {
    /// For each example, the products between the things that a mix adds up.
    products: Vec<Mat<f64>>,
    total: Mat<f64>,
    terms: usize,
    channels: usize,
}

impl Errors {
    pub fn of(answers: &[Array2<f32>], wanted: &Array2<f32>, channels: usize) -> Self {
        let (terms, width) = (answers.len(), wanted.ncols());
        let products = |row| {
            let parts = Mat::from_fn(width, terms + channels + 1, |value, part| match part {
                part if part < terms => answers[part][[row, value]].into(),
                part if part < terms + channels => {
                    (value / (width / channels) == part - terms).into()
                }
                _ => f64::from(wanted[[row, value]]),
            });
            parts.transpose() * &parts
        };
        let (products, parts) =
            (Vec::from_iter((0..wanted.nrows()).map(products)), terms + channels + 1);
        let total = products.iter().fold(Mat::zeros(parts, parts), |total, one| total + one);
        Self { products, total, terms, channels }
    }

    /// Starts from the best term alone. Then it frees, for as long as one clearly helps, another term's
    /// share, the overall scale, or the offsets.
    pub fn best_mix(&self) -> Mix {
        let target = self.terms + self.channels;
        let unit = |part| Col::from_fn(target + 1, |index| f64::from(index == part));
        let alone = |term| unit(term) - unit(target);
        let first = self.least((0..self.terms).map(alone)).unwrap_or_default();
        let shift = |term| if term == first { unit(term) } else { unit(term) - unit(first) };
        let mut choices = Vec::from_iter((0..self.terms).map(|term| vec![shift(term)]));
        choices.push((self.terms..target).map(unit).collect());

        let (mut mix, mut free) = (alone(first), Vec::new());
        loop {
            let tried =
                choices.iter().map(|choice| self.solve(&mix, &[&free[..], choice].concat()));
            let clear = tried.enumerate().filter(|(_, tried)| self.clearly_better(tried, &mix));
            let mut clear = Vec::from_iter(clear);
            let Some(best) = self.least(clear.iter().map(|(_, tried)| tried.clone())) else {
                break;
            };
            let (choice, better) = clear.swap_remove(best);
            free.extend(choices.remove(choice));
            mix = better;
        }
        // Adding zero turns -0 into 0.
        let rounded = mix.iter().map(|weight| (weight * DECIMALS).round() / DECIMALS + 0.0);
        let mut terms = Vec::from_iter(rounded.take(target));
        let offsets = Some(terms.split_off(self.terms)).filter(|all| all.iter().any(|&b| b != 0.0));
        Mix { terms, offsets: offsets.unwrap_or_default() }
    }

    fn each(&self, mix: &Col<f64>) -> Col<f64> {
        self.products.iter().map(|products| mix.transpose() * products * mix).collect()
    }

    /// The place of the mix with the least error.
    fn least(&self, mixes: impl Iterator<Item = Col<f64>>) -> Option<usize> {
        let errors = mixes.map(|mix| self.each(&mix).sum()).enumerate();
        errors.min_by(|left, right| left.1.total_cmp(&right.1)).map(|(index, _)| index)
    }

    fn clearly_better(&self, new: &Col<f64>, old: &Col<f64>) -> bool {
        let (before, count) = (self.each(old), self.products.len() as f64);
        let gains = &before - self.each(new);
        let spread = (gains.squared_norm_l2() - gains.sum().powi(2) / count).max(0.0);
        let noise = LEAST_CERTAINTY * (spread * count / (count - 1.0)).sqrt();
        let is_tame = new.subrows(0, self.terms).norm_l1() <= MOST_WEIGHT;
        is_tame && gains.sum() > noise && gains.sum() > LEAST_GAIN * before.sum() + self.ridge()
    }

    /// The best mix that differs from `start` only along `directions`.
    fn solve(&self, start: &Col<f64>, directions: &[Col<f64>]) -> Col<f64> {
        let (parts, count) = (start.nrows(), directions.len());
        let along = Mat::from_fn(parts, count, |part, direction| directions[direction][part]);
        let slopes = along.transpose() * &self.total;
        let curvature = &slopes * &along + self.ridge() * Mat::<f64>::identity(count, count);
        start - &along * curvature.partial_piv_lu().solve(slopes * start)
    }

    fn ridge(&self) -> f64 {
        RIDGE * self.total.diagonal().column_vector().sum()
    }
}
