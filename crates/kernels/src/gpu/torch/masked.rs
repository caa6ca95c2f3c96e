//! The masked mean, with the scores' digits times the masks as one product.

use tch::{Device, Kind, TchError, Tensor};

use super::blocks::{Blocks, origin};
use super::product::{aligned, product};
use super::{download, upload};
use crate::local::{Group, MaskKind, Masks};

/// A softmax so far, for each query and column.
struct Running {
    top: Tensor,
    mass: Tensor,
    total: Tensor,
}

/// Each query's means, counted from the middle of the group's span.
pub fn means(
    blocks: &mut Blocks,
    group: &Group,
    masks: &Masks,
    block_rows: usize,
) -> Result<Vec<f64>, TchError> {
    let (table, integers, device) = (group.table, group.integers(), blocks.device);
    let (queries, width) = (integers.units.len(), table.width());
    let (real, whole, sum, digits) = match integers.wide {
        true => (Kind::Double, Kind::Int64, Kind::Double, 6),
        false => (Kind::Float, Kind::Int, Kind::Int, 3),
    };
    let per_query = |values: &[f64]| {
        upload(values, &[queries, 1, values.len() / queries], device)?.f_to_kind(real)
    };
    let (curvatures, slopes) =
        (per_query(&integers.curvatures)?, per_query(&integers.slopes.concat())?);
    let (units, matrix) = (per_query(&integers.units)?, matrix(masks, device)?);
    let weight = |sums: &Tensor, top: &Tensor| sums.f_sub(top)?.f_mul(&units)?.f_exp2_();

    let piece_rows = (blocks.room() / (queries * width)).max(1);
    let (mut running, mut means) = (None::<Running>, Tensor::f_zeros([1], (Kind::Double, device))?);
    blocks.each(table, |block| {
        let mut start = block.rows.start;
        while start < block.rows.end {
            let softmax_end =
                (start - start % block_rows).saturating_add(block_rows).min(table.rows());
            let end = (start + piece_rows).min(block.rows.end).min(softmax_end);
            let u = block
                .values(start..end, real)?
                .f_add_scalar(origin(table) - f64::from(group.span.middle))?;
            let mut scores = slopes.f_addcmul(&curvatures, &u)?.f_mul_(&u)?.f_flatten(0, 1)?;
            let sums = match masks.kind() {
                MaskKind::Sets(_) => {
                    product(&scores.f_round_()?.f_to_kind(whole)?, digits, &matrix, width, sum)?
                }
                MaskKind::Factors(_) => scores.f_matmul(&matrix.f_tr()?)?,
            };
            let sums = sums.f_reshape([queries as i64, -1, width as i64])?;

            let mut top = sums.f_amax(1, true)?;
            if let Some(before) = &running {
                top = top.f_maximum(&before.top)?;
            }
            let mut weights = weight(&sums, &top)?;
            let mut mass = weights.f_sum_dim_intlist(1, true, None)?.f_to_kind(Kind::Double)?;
            let mut total =
                weights.f_mul_(&u)?.f_sum_dim_intlist(1, true, None)?.f_to_kind(Kind::Double)?;
            if let Some(before) = running.take() {
                let kept = weight(&before.top, &top)?;
                (mass, total) =
                    (mass.f_addcmul(&before.mass, &kept)?, total.f_addcmul(&before.total, &kept)?);
            }
            if end == softmax_end {
                means = means.f_addcdiv(&total, &mass)?;
            } else {
                running = Some(Running { top, mass, total });
            }
            start = end;
        }
        Ok(())
    })?;
    download(&means.f_div_scalar(table.rows().div_ceil(block_rows) as f64)?)
}

/// A row for each column's mask. Sets travel as bits.
fn matrix(masks: &Masks, device: Device) -> Result<Tensor, TchError> {
    match masks.kind() {
        MaskKind::Factors(factors) => {
            upload(&Vec::from_iter(factors.iter().copied()), factors.shape(), device)
        }
        MaskKind::Sets(sets) => {
            let bytes = Vec::from_iter(
                sets.iter().flat_map(|set| set.words().iter().flat_map(|word| word.to_le_bytes())),
            );
            let bytes = upload(&bytes, &[sets.len(), bytes.len() / sets.len(), 1], device)?;
            let places = upload(&[0_u8, 1, 2, 3, 4, 5, 6, 7], &[8], device)?;
            let bits = bytes.f_bitwise_right_shift(&places)?.f_bitwise_and(1)?.f_flatten(1, 2)?;
            aligned(&bits.f_narrow(1, 0, sets.len() as i64)?.f_to_kind(Kind::Int8)?)
        }
    }
}
