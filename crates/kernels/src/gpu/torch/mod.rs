//! The dense products, through libtorch.
//!
//! Pixels and masks are exact in 8 bits. The other factor is cut into 8-bit digits, so the tensor
//! cores multiply whole numbers, and give the same bits as libtorch's CPU.

mod blocks;
mod masked;
mod product;
mod softmax;

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use faer::{Mat, MatRef};
use ndarray::Array2;
use tch::{Kind, TchError, Tensor};

use self::blocks::Blocks;
use super::{Dense, allowed_memory, count_device_job};
use crate::Error;
use crate::local::{DeviceMasks, Group, Masks, Tally};
use crate::softmax::{DeviceMeans, Formula};

/// The budget is not lowered past this.
const SMALLEST_BUDGET: usize = 1 << 24;

struct Torch {
    blocks: Mutex<Blocks>,
    axes: Mutex<Option<Tensor>>,
}

pub fn open(device: tch::Device) -> Result<Box<dyn Dense>, Error> {
    let blocks = Blocks::new(device, allowed_memory()?.unwrap_or(1 << 40));
    Ok(Box::new(Torch { blocks: Mutex::new(blocks), axes: Mutex::default() }))
}

impl Torch {
    /// Starts again with a smaller budget for as long as the device runs out of memory.
    fn shrinking<T>(&self, work: impl Fn(&mut Blocks) -> Result<T, TchError>) -> Result<T, Error> {
        count_device_job();
        let mut blocks = self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        loop {
            match work(&mut blocks).map_err(|error| error.to_string()) {
                Ok(result) => return Ok(result),
                Err(cause)
                    if cause.contains("out of memory") && blocks.budget > SMALLEST_BUDGET =>
                {
                    *blocks = Blocks::new(blocks.device, blocks.budget / 4);
                }
                Err(cause) => {
                    let cause = cause.lines().next().unwrap_or_default();
                    return Err(Error::Device(format!("libtorch failed: {cause}")));
                }
            }
        }
    }
}

impl DeviceMeans for Torch {
    fn softmax_means(&self, formula: &Formula) -> Result<Array2<f64>, Error> {
        let (means, width) =
            (self.shrinking(|blocks| softmax::means(blocks, formula))?, formula.table.width());
        Ok(Array2::from_shape_fn(formula.queries.dim(), |(query, column)| {
            means[query * width + column]
        }))
    }
}

impl DeviceMasks for Torch {
    fn tally_masked(
        &self,
        group: &Group,
        masks: &Masks,
        block: NonZeroUsize,
    ) -> Result<Vec<Tally>, Error> {
        let means = self.shrinking(|blocks| masked::means(blocks, group, masks, block.get()))?;
        let tally = |means: &[f64]| {
            Tally::of_parts(
                vec![0.0; means.len()],
                means.iter().flat_map(|&mean| [1.0, mean]).collect(),
                0.0,
            )
        };
        Ok(means.chunks(group.table.width()).map(tally).collect())
    }
}

impl Dense for Torch {
    /// In `f64`, which data-centre GPUs have tensor cores for.
    fn filter(
        &self,
        axes: MatRef<f64>,
        gains: &Mat<f64>,
        offsets: &Mat<f64>,
    ) -> Result<Mat<f64>, Error> {
        let moves = self.shrinking(|blocks| {
            let rows = |matrix: MatRef<f64>| {
                let values =
                    Vec::from_iter(matrix.col_iter().flat_map(|column| column.iter().copied()));
                upload(&values, &[matrix.ncols(), matrix.nrows()], blocks.device)
            };
            let mut kept = self.axes.lock().unwrap_or_else(PoisonError::into_inner);
            let same_rank = kept.take().filter(|kept| kept.size()[0] == gains.nrows() as i64);
            let axes = kept.insert(same_rank.map_or_else(|| rows(axes), Ok)?);
            let gains = rows(gains.as_ref())?;
            download(
                &rows(offsets.as_ref())?.f_matmul(&axes.f_tr()?)?.f_mul(&gains)?.f_matmul(axes)?,
            )
        })?;
        Ok(MatRef::from_column_major_slice(&moves, offsets.nrows(), offsets.ncols()).to_owned())
    }
}

fn upload<T: tch::kind::Element>(
    values: &[T],
    shape: &[usize],
    device: tch::Device,
) -> Result<Tensor, TchError> {
    let shape = Vec::from_iter(shape.iter().map(|&len| len as i64));
    Tensor::f_from_slice(values)?.f_view(&shape[..])?.f_to_device(device)
}

fn download(tensor: &Tensor) -> Result<Vec<f64>, TchError> {
    Vec::try_from(tensor.f_to_kind(Kind::Double)?.f_to_device(tch::Device::Cpu)?.f_reshape([-1])?)
}

#[test]
fn running_out_of_memory_shrinks_the_budget_and_then_gives_an_error() {
    let torch = Torch {
        blocks: Mutex::new(Blocks::new(tch::Device::Cpu, 1 << 40)),
        axes: Mutex::default(),
    };
    let needing = |free: usize| {
        torch.shrinking(|blocks| match blocks.budget <= free {
            true => Ok(blocks.budget),
            false => Err(TchError::Torch("CUDA out of memory.\nframe #0".into())),
        })
    };
    assert_eq!(needing(3 << 29), Ok(1 << 30));
    assert!(needing(0).unwrap_err().to_string().ends_with("CUDA out of memory."));
}
