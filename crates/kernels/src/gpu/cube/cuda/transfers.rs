//! Large copies to and from a GPU, through pinned memory. CubeCL would copy each twice more on the host.

use std::ffi::c_void;

use bytemuck::Pod;
use cudarc::driver::result::{self, stream};
use cudarc::driver::sys::{self, CUstream};

use super::{Cuda, address};
use crate::gpu::cube::card::lock;
use crate::gpu::cube::work::{Buffer, Fallible, Work};

/// Smaller copies go with CubeCL's launches, and wait for nothing.
const FEWEST_BYTES: usize = 1 << 17;
/// Pinning takes longer than a copy, so larger ones, which are made once, do without.
const MOST_BYTES: usize = 1 << 26;

/// It is never freed, but used again.
pub struct Pinned {
    start: *mut c_void,
    bytes: usize,
}

// SAFETY: it owns its memory, as a `Vec` does.
unsafe impl Send for Pinned {}

pub fn upload<T: Pod>(
    work: &Work<Cuda>,
    len: usize,
    fill: impl FnOnce(&mut [T]),
) -> Fallible<Buffer> {
    if len * size_of::<T>() < FEWEST_BYTES {
        return Ok(work.upload_anywhere(len, fill));
    }
    let buffer = work.empty::<T>(len);
    with_room(work, len, |values: &mut [T]| {
        fill(values);
        // SAFETY: the buffer has room for the values.
        copy(work, &buffer, |to, stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(to, values.as_ptr().cast(), size_of_val(values), stream)
        })
    })?;
    Ok(buffer)
}

pub fn download<T: Pod, U>(
    work: &Work<Cuda>,
    buffer: &Buffer,
    visit: impl FnOnce(&[T]) -> U,
) -> Fallible<U> {
    if buffer.len * size_of::<T>() < FEWEST_BYTES {
        return work.download_anywhere(buffer, visit);
    }
    work.settle()?;
    with_room(work, buffer.len, |values: &mut [T]| {
        // SAFETY: the buffer holds as many values.
        copy(work, buffer, |from, stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(values.as_mut_ptr().cast(), from, size_of_val(values), stream)
        })?;
        Ok(visit(values))
    })
}

/// Waits for CubeCL, which may still be using the memory, and then for the copy that `start` begins.
fn copy(
    work: &Work<Cuda>,
    buffer: &Buffer,
    start: impl FnOnce(u64, CUstream) -> sys::CUresult,
) -> Fallible<()> {
    let address = address(work, buffer)?;
    work.wait()?;
    let Cuda { context, blas, .. } = &work.card.platform;
    let stream = lock(blas).stream;
    context.enter(|| {
        start(address, stream).result()?;
        // SAFETY: the stream is alive.
        Ok(unsafe { stream::synchronize(stream) }?)
    })
}

/// Lends `borrow` host memory for `len` values, which may be stale.
fn with_room<T: Pod, U>(
    work: &Work<Cuda>,
    len: usize,
    borrow: impl FnOnce(&mut [T]) -> Fallible<U>,
) -> Fallible<U> {
    let (Cuda { context, spare, .. }, bytes) =
        (&work.card.platform, (len * size_of::<T>()).next_power_of_two());
    if bytes > MOST_BYTES {
        return borrow(&mut bytemuck::zeroed_vec(len));
    }
    let found = lock(spare).extract_if(.., |room| room.bytes == bytes).next();
    let room = match found {
        Some(room) => room,
        // SAFETY: the memory is zeroed before anything reads it.
        None => context.enter(|| unsafe {
            let start = result::malloc_host(bytes, 0)?;
            start.cast::<u8>().write_bytes(0, bytes);
            Ok(Pinned { start, bytes })
        })?,
    };
    // SAFETY: the room is this thread's alone, large enough and aligned to a page, and any bits are a `T`.
    let outcome = borrow(unsafe { std::slice::from_raw_parts_mut(room.start.cast(), len) });
    lock(spare).push(room);
    outcome
}
