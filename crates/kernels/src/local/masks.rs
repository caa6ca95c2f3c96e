//! Sets of columns, or a factor for each column.

use std::num::NonZeroUsize;
use std::sync::OnceLock;

use ndarray::{Array2, Axis};

use super::Mask;
use super::factors::{Factors, check_factors};
use super::precision::Terms;
use super::sweep::Layout;
use super::tree::Tree;
use crate::Error;
use crate::gpu::Uploads;
use crate::store::Store;

/// Masks over a table's columns. Their first use takes time, so keep them.
#[derive(Debug)]
pub struct Masks {
    kind: MaskKind,
    plane: usize,
    terms: Terms,
    /// Each is made when the CPU first needs it.
    gathering: OnceLock<Summing>,
    spreading: OnceLock<Result<Summing, Error>>,
    pub(crate) uploads: Uploads,
}

#[derive(Debug)]
pub enum MaskKind {
    Sets(Vec<Mask>),
    Factors(Array2<f64>),
}

#[derive(Debug)]
pub enum Summing {
    Tree(Tree),
    Factors(Factors),
}

impl Masks {
    /// Each mask scores the columns that it holds.
    ///
    /// Masks that are alike cost little. They are looked for at about the same place in each run of
    /// `plane` masks, such as an image's channels.
    pub fn of_sets(masks: Vec<Mask>, plane: NonZeroUsize) -> Result<Self, Error> {
        if let Some(mask) = masks.iter().find(|mask| mask.width() != masks[0].width()) {
            return Err(Error::Width { expected: masks[0].width(), found: mask.width() });
        }
        Ok(Self::new(MaskKind::Sets(masks), plane.get()))
    }

    /// Mask `m` scores each column `n`, times `factors[[m, n]]`. A factor of zero costs nothing.
    pub fn of_factors(factors: Array2<f64>) -> Result<Self, Error> {
        check_factors(&factors).map(|()| Self::new(MaskKind::Factors(factors), 1))
    }

    fn new(kind: MaskKind, plane: usize) -> Self {
        Self {
            terms: kind.terms(),
            kind,
            plane,
            gathering: OnceLock::new(),
            spreading: OnceLock::new(),
            uploads: Default::default(),
        }
    }

    pub(crate) fn kind(&self) -> &MaskKind {
        &self.kind
    }

    /// How many masks there are, and how many columns each is over.
    pub(crate) fn dim(&self) -> (usize, usize) {
        match &self.kind {
            MaskKind::Sets(sets) => (sets.len(), sets.first().map_or(0, Mask::width)),
            MaskKind::Factors(factors) => factors.dim(),
        }
    }

    pub(super) fn layout(&self, table: &Store) -> Result<Layout, Error> {
        Error::check_count("columns in a mask", table.width(), self.dim().1)?;
        let columns = Vec::from_iter(0..table.width());
        Ok(Layout {
            slots: columns.clone(),
            slope_columns: columns,
            terms: self.terms,
            mixes_columns: false,
        })
    }

    /// Sums, for each mask, over its columns.
    pub(super) fn gathering(&self) -> &Summing {
        kept(&self.gathering, || match &self.kind {
            MaskKind::Sets(sets) => Summing::Tree(Tree::spanning(sets, self.plane)),
            MaskKind::Factors(factors) => Summing::Factors(Factors::of(factors.view())),
        })
    }

    /// Sums, for each column, over the masks that cover it.
    pub(super) fn spreading(&self) -> Result<&Summing, Error> {
        let (count, width) = self.dim();
        let transpose = || match &self.kind {
            MaskKind::Sets(sets) => {
                let mut covers = vec![Mask::from_fn(count, |_| false); width];
                for (index, set) in sets.iter().enumerate() {
                    set.columns().for_each(|column| covers[column].insert(index));
                }
                check_covered(covers.iter().map(|cover| cover.count() > 0))?;
                Ok(Summing::Tree(Tree::spanning(&covers, self.plane)))
            }
            MaskKind::Factors(factors) => {
                if let Some(&value) = factors.iter().find(|&&factor| factor < 0.0) {
                    return Err(Error::Parameter { name: "a spread mask's factor", value });
                }
                let totals = factors.sum_axis(Axis(0));
                check_covered(totals.iter().map(|&total| total > 0.0))?;
                // Shares of 1 suit `f32`, however small the factors are.
                Ok(Summing::Factors(Factors::of((factors / &totals).t())))
            }
        };
        kept(&self.spreading, transpose).as_ref().map_err(Error::clone)
    }
}

impl MaskKind {
    /// Gives `visit` the columns of one `mask`, with their factors. It may leave out the zeros.
    pub fn each_factor(&self, mask: usize, mut visit: impl FnMut(usize, f64)) {
        match self {
            Self::Sets(sets) => sets[mask].columns().for_each(|column| visit(column, 1.0)),
            Self::Factors(all) => {
                all.row(mask).indexed_iter().for_each(|(column, &own)| visit(column, own))
            }
        }
    }

    /// Those of the largest sum through any of the masks.
    fn terms(&self) -> Terms {
        match self {
            Self::Sets(sets) => Terms {
                pixels: sets.iter().map(Mask::count).fold(1, usize::max),
                ..Terms::default()
            },
            Self::Factors(factors) => {
                let most = |size: fn(f64) -> f64| {
                    let totals =
                        factors.fold_axis(Axis(1), 0.0, |total, &factor| total + size(factor));
                    totals.fold(1.0, |most, total| total.max(most)).ceil() as usize
                };
                Terms {
                    pixels: most(f64::abs),
                    channels: 1,
                    products: most(|factor| (factor != 0.0).into()),
                }
            }
        }
    }
}

fn check_covered(mut covered: impl Iterator<Item = bool>) -> Result<(), Error> {
    covered.position(|covered| !covered).map_or(Ok(()), |column| Err(Error::Uncovered { column }))
}

/// It is made outside the lock, since making it lends this thread to other work.
fn kept<T>(place: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    place.get().unwrap_or_else(|| {
        let made = make();
        place.get_or_init(|| made)
    })
}
