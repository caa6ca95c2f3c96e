//! What differs from one kind of GPU to another.

use cubecl::Runtime;

use super::matrix::Matrix;
use super::work::{Buffer, Fallible, Work};

/// The provided methods work anywhere. A platform replaces those that its maker's libraries do faster.
pub trait Platform: Send + Sync + Sized + 'static {
    type Runtime: Runtime;
    /// The units of a cube that has a whole query to itself. A power of two.
    const WIDE_CUBE: usize;
    /// The most pixels that one launch scores, since a desktop resets a GPU that is busy for seconds.
    const LAUNCH_SCORES: usize;
    /// The most turns that one unit's loops may take in all.
    const LOOP_TURNS: usize;

    /// `left·rightᵀ`, row by row. Bytes give exact `i32`s.
    fn multiply(work: &Work<Self>, left: &Matrix, right: &Matrix) -> Fallible<Buffer> {
        work.multiply_anywhere(left, right)
    }

    /// A buffer of `len` values. `fill` must write them all.
    fn upload<T: bytemuck::Pod>(
        work: &Work<Self>,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Fallible<Buffer> {
        Ok(work.upload_anywhere(len, fill))
    }

    /// What `visit` makes of a buffer, once every launch so far is known to have run.
    fn download<T: bytemuck::Pod, U>(
        work: &Work<Self>,
        buffer: &Buffer,
        visit: impl FnOnce(&[T]) -> U,
    ) -> Fallible<U> {
        work.download_anywhere(buffer, visit)
    }
}
