//! A [`Filter`](crate::Filter)'s two products.

use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use super::kernels::product::scale;
use super::matrix::{Matrix, Number, Value, padded, per_task, runs};
use super::platform::Platform;
use super::shelf::Uploads;
use super::work::{Fallible, Grid, Work, launch, widest_gap};
use crate::Scaling;
use crate::linalg::{LEAST_ROUGH_WIDTH, own};

pub fn moves<P: Platform>(
    work: &Work<P>,
    axes: &[f64],
    uploads: &Uploads,
    x: ArrayView2<f32>,
    scalings: &[Scaling],
) -> Fallible<Option<Array2<f64>>> {
    let is_rough = |row| {
        let Scaling { centre, rough_below, .. } = own(scalings, row);
        let offsets = x.row(row).into_iter().zip(centre).map(|(&x, centre)| f64::from(x) - centre);
        offsets.map(|offset| offset * offset).sum::<f64>() < *rough_below
    };
    let rows = (0..x.nrows()).into_par_iter().with_min_len(per_task(4 * x.ncols()));
    if x.ncols() >= LEAST_ROUGH_WIDTH && rows.all(is_rough) {
        prove::<P, f32>(work, 1e-4)?;
        moves_in::<P, f32>(work, axes, uploads, x, scalings).map(Some)
    } else if work.card.has_f64 {
        prove::<P, f64>(work, 1e-12)?;
        moves_in::<P, f64>(work, axes, uploads, x, scalings).map(Some)
    } else {
        Ok(None)
    }
}

fn moves_in<P: Platform, T: Number + Value + Into<f64>>(
    work: &Work<P>,
    axes: &[f64],
    uploads: &Uploads,
    x: ArrayView2<f32>,
    scalings: &[Scaling],
) -> Fallible<Array2<f64>> {
    let (width, mut moves) = (x.ncols(), Array2::zeros(x.dim()));
    let fitting = padded(work.largest() / (size_of::<T>() * padded(width)) / 2 + 1);
    for rows in runs(x.nrows(), fitting) {
        let offsets = work.matrix((rows.len(), width), |row, line: &mut [T]| {
            let (x, centre) = (x.row(rows.start + row), &own(scalings, rows.start + row).centre);
            for ((offset, &x), centre) in line.iter_mut().zip(x).zip(centre) {
                *offset = T::of(f64::from(x) - centre);
            }
        })?;
        for band in runs(axes.len() / width, fitting) {
            let own_axes = &axes[band.start * width..band.end * width];
            let copy = |line: &mut [T], values: &[f64], gap| {
                line.iter_mut()
                    .zip(values.iter().step_by(gap))
                    .for_each(|(to, &from)| *to = T::of(from));
            };
            let (label, turned) =
                ((uploads, "axes", band.clone()), (uploads, "turned", band.clone()));
            let forth = work.kept_matrix(label, (band.len(), width), |axis, line| {
                copy(line, &own_axes[axis * width..], 1);
            })?;
            let back = work.kept_matrix(turned, (width, band.len()), |column, line| {
                copy(line, &own_axes[column..], width);
            })?;
            let gains =
                work.matrix((scalings.len().min(rows.len()), band.len()), |row, line| {
                    copy(line, &own(scalings, rows.start + row).gains[band.clone()], 1);
                })?;

            let along = P::multiply(work, &offsets, &forth)?;
            let scaled = work.empty::<T>(along.len);
            let span = if scalings.len() == 1 { along.len } else { gains.depth };
            let grid = Grid::over(along.len);
            launch!(work, grid, scale<T>, [along, gains.buffer, scaled], span, gains.depth, false);
            let found = P::multiply(work, &Matrix::new(scaled, T::KIND, gains.depth), &back)?;
            P::download(work, &found, |found: &[T]| {
                let mut own = moves.slice_mut(s![rows.clone(), ..]);
                let outputs = Vec::from_iter(own.axis_iter_mut(Axis(0))).into_par_iter();
                let pairs =
                    outputs.zip(found.par_chunks(back.rows)).with_min_len(per_task(8 * width));
                pairs.for_each(|(output, found)| {
                    output
                        .into_iter()
                        .zip(found)
                        .for_each(|(sum, &found)| *sum += Into::<f64>::into(found));
                });
            })?;
        }
    }
    Ok(moves)
}

fn prove<P: Platform, T: Number + Value + Into<f64>>(work: &Work<P>, allowed: f64) -> Fallible<()> {
    work.prove(format!("the filter in {:?}", T::KIND), allowed, || {
        let scattered =
            |shape| Array2::from_shape_fn(shape, |(i, n)| ((i * i + 3 * n) as f64).sin());
        let (axes, x) = (scattered((37, 70)) / 8.0, scattered((3, 70)).mapv(|x| x as f32));
        let gains = Vec::from_iter((0..37).map(|axis| f64::from(axis) / 37.0));
        let expected = (x.mapv(f64::from).dot(&axes.t()) * ndarray::aview1(&gains)).dot(&axes);
        let scalings = [Scaling { gains, centre: vec![0.0; 70], rough_below: 0.0 }];
        let axes = Vec::from_iter(axes);
        Ok(widest_gap(
            moves_in::<P, T>(work, &axes, &Uploads::default(), x.view(), &scalings)?,
            expected,
        ))
    })
}
