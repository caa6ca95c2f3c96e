//! The eigendecomposition of a symmetric matrix.
//!
//! `faer` does all of it but the first step, the reduction to a tridiagonal matrix. Its own rewrites
//! the whole matrix for each column, which memory cannot keep up with. This one reads it, and
//! rewrites it once for each panel of columns (Dongarra, Hammarling and Sorensen, 1989).

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors, EvdError};
use faer::linalg::householder as reflect;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Col, ColMut, ColRef, Conj, Mat, MatMut, MatRef, Par};

use super::symmetric::symmetric_product;

/// Columns that are reduced between rewrites.
const PANEL: usize = 32;
/// Reflections that are undone at once.
const BLOCK: usize = 128;

/// The eigenvalues, smallest first, and the eigenvectors as columns. `lower` holds a column after
/// another, of which only the part from the diagonal down is read.
pub fn decompose(mut lower: Vec<f64>) -> Result<(Diag<f64>, Mat<f64>), EvdError> {
    let side = lower.len().isqrt();
    // On a thread of the pool, handing work to the others is much quicker.
    let Tridiagonal { diagonal, below, taus } = rayon::scope(|_| reduce(&mut lower, side));
    let (threads, params) = (faer::get_global_parallelism(), Default::default());
    let mut scratch = MemBuffer::new(evd::self_adjoint_evd_scratch::<f64>(
        side,
        ComputeEigenvectors::Yes,
        threads,
        params,
    ));
    let stack = MemStack::new(&mut scratch);
    let (mut values, mut vectors) = (Diag::zeros(side), Mat::zeros(side, side));
    evd::tridiagonal_self_adjoint_evd(
        diagonal.as_diagonal(),
        below.as_diagonal(),
        values.as_mut(),
        Some(vectors.as_mut()),
        threads,
        stack,
        params,
    )?;

    let reflections =
        MatRef::from_column_major_slice(&lower, side, side).submatrix(1, 0, side - 1, side - 1);
    for start in (0..side - 1).step_by(BLOCK).rev() {
        let (rows, count) = (side - 1 - start, BLOCK.min(side - 1 - start));
        let mut basis = Mat::zeros(rows, count);
        basis.copy_from_triangular_lower(reflections.submatrix(start, start, rows, count));
        let mut factor = basis.transpose() * &basis;
        (0..count).for_each(|index| factor[(index, index)] = taus[start + index]);
        let target = vectors.subrows_mut(start + 1, rows);
        reflect::apply_block_householder_on_the_left_in_place_with_conj(
            basis.as_ref(),
            factor.as_ref(),
            Conj::No,
            target,
            threads,
            stack,
        );
    }
    Ok((values, vectors))
}

struct Tridiagonal {
    diagonal: Col<f64>,
    below: Col<f64>,
    /// Column `k` was cleared by `I - v·vᵀ / taus[k]`, and `v` is left below its diagonal.
    taus: Vec<f64>,
}

fn reduce(lower: &mut [f64], side: usize) -> Tridiagonal {
    let (mut diagonal, mut below, mut taus) = (Col::zeros(side), Col::zeros(side), Vec::new());
    // The matrix is behind by `v·wᵀ + w·vᵀ` for each column of the panel so far, which is `left·rightᵀ`.
    let [mut left, mut right] = [(); 2].map(|()| Mat::<f64>::zeros(side, 2 * PANEL));
    for column in 0..side {
        let (owed, rest) = (2 * (column % PANEL), side - column - 1);
        let (done, trailing) = lower.split_at_mut((column + 1) * side);
        let current = &mut done[column * side + column..];
        let behind = product(left.get(column.., ..owed), right.get(column, ..owed).transpose());
        current.iter_mut().zip(behind.iter()).for_each(|(entry, behind)| *entry -= behind);
        diagonal[column] = current[0];
        let [_, head, tail @ ..] = current else { break };
        let tau = reflect::make_householder_in_place(head, ColMut::from_slice_mut(tail)).tau;
        below[column] = std::mem::replace(head, 1.0);
        taus.push(tau);

        let v = ColRef::from_slice(&current[1..]);
        let (stale, behind) = rayon::join(
            || symmetric_product(&trailing[column + 1..], side, &current[1..]),
            || {
                let overlaps = product(right.get(column + 1.., ..owed).transpose(), v);
                product(left.get(column + 1.., ..owed), overlaps.as_ref())
            },
        );
        let w = (ColRef::from_slice(&stale) - behind) / tau;
        let w = &w - v * (w.transpose() * v / (2.0 * tau));
        for (pairs, [first, second]) in
            [(&mut left, [v, w.as_ref()]), (&mut right, [w.as_ref(), v])]
        {
            pairs.get_mut(column + 1.., owed).copy_from(first);
            pairs.get_mut(column + 1.., owed + 1).copy_from(second);
        }

        if (column + 1).is_multiple_of(PANEL) {
            let trailing = MatMut::from_column_major_slice_mut(trailing, side, rest)
                .subrows_mut(column + 1, rest);
            let [left, right] = [&left, &right].map(|pairs| pairs.get(column + 1.., ..));
            add_lower(trailing, -1.0, left, right);
        }
    }
    Tridiagonal { diagonal, below, taus }
}

/// On one thread, since it is too small to share.
fn product(matrix: MatRef<f64>, vector: ColRef<f64>) -> Col<f64> {
    let mut product = Col::zeros(matrix.nrows());
    matmul(&mut product, Accum::Replace, matrix, vector, 1.0, Par::Seq);
    product
}

/// Adds the lower triangle of `factor·left·rightᵀ` to `target`.
pub fn add_lower<T: faer::traits::ComplexField>(
    target: MatMut<T>,
    factor: T,
    left: MatRef<T>,
    right: MatRef<T>,
) {
    let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    let threads = faer::get_global_parallelism();
    triangular::matmul(
        target,
        lower,
        Accum::Add,
        left,
        whole,
        right.transpose(),
        whole,
        factor,
        threads,
    );
}

#[test]
fn it_gives_orthonormal_vectors_that_rebuild_the_matrix() {
    for (side, rank) in [(1, 1), (2, 2), (3, 0), (32, 32), (33, 5), (130, 130), (600, 450)] {
        // Every seventh row is zero, as for a pixel that never changes.
        let entry = |row: usize, column: usize| {
            ((row * row + 3) as f64 * (column as f64 + 1.5).sqrt()).sin() * f64::from(row % 7 != 6)
        };
        let factor = Mat::from_fn(side, rank, entry);
        let matrix = &factor * factor.transpose();
        let lower = (0..side * side)
            .map(|n| if n % side < n / side { f64::NAN } else { matrix[(n % side, n / side)] });
        let (values, vectors) = decompose(lower.collect()).unwrap();
        assert!((&vectors * &values * vectors.transpose() - &matrix).norm_max() < 1e-10, "{side}");
        assert!(
            (vectors.transpose() * &vectors - Mat::<f64>::identity(side, side)).norm_max() < 1e-12,
            "{side}"
        );
    }
}
