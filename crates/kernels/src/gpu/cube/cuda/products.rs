//! Matrix products by cuBLAS, which takes bytes to the tensor cores.

use std::ffi::c_void;

use cudarc::cublas::result::{self, CublasError};
use cudarc::cublas::sys::cublasComputeType_t::*;
use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::sys::cudaDataType::*;
use cudarc::cublas::sys::{cublasGemmAlgo_t, cublasHandle_t};
use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::sys::CUstream;

use super::{Cuda, address};
use crate::gpu::cube::card::lock;
use crate::gpu::cube::matrix::{Kind, Matrix, runs};
use crate::gpu::cube::work::{Buffer, Failure, Fallible, Work};

/// `f32` products are added in runs of this many, so that roundings do not pile up.
const RUN: usize = 1024;

/// cuBLAS, on a stream of its own, since CubeCL's is private.
pub struct Blas {
    handle: cublasHandle_t,
    pub stream: CUstream,
}

// SAFETY: neither belongs to a thread, and a lock keeps threads from using them at once.
unsafe impl Send for Blas {}

impl From<CublasError> for Failure {
    fn from(error: CublasError) -> Self {
        Self::Runtime(format!("cuBLAS says {:?}", error.0))
    }
}

impl Blas {
    /// For the current context.
    pub fn new() -> Fallible<Self> {
        let stream = stream::create(StreamKind::NonBlocking)?;
        let handle = result::create_handle()?;
        // SAFETY: both were just made, and are never destroyed.
        unsafe { result::set_stream(handle, stream.cast()) }?;
        Ok(Self { handle, stream })
    }
}

pub fn multiply(work: &Work<Cuda>, left: &Matrix, right: &Matrix) -> Fallible<Buffer> {
    let len = left.rows * right.rows;
    // The pedantic kind of `f32` is never TF32, whatever the environment says.
    let (products, factor, product, sum, run) = match left.kind {
        Kind::Bytes => {
            (work.empty::<i32>(len), CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, left.depth)
        }
        Kind::Singles => {
            (work.empty::<f32>(len), CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_PEDANTIC, RUN)
        }
        Kind::Doubles => {
            (work.empty::<f64>(len), CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, left.depth)
        }
    };
    let one: *const c_void = match left.kind {
        Kind::Bytes => (&1_i32 as *const i32).cast(),
        Kind::Singles => (&1_f32 as *const f32).cast(),
        Kind::Doubles => (&1_f64 as *const f64).cast(),
    };
    let zero: *const c_void = (&0_u64 as *const u64).cast();
    let (lefts, rights) = (address(work, &left.buffer)?, address(work, &right.buffer)?);
    let output = address(work, &products)?;
    work.wait()?;

    let Cuda { context, blas, .. } = &work.card.platform;
    let blas = lock(blas);
    context.enter(|| {
        let started = runs(left.depth, run).try_for_each(|run| {
            let at = |base: u64, matrix: &Matrix| {
                (base + ((matrix.start + run.start) * matrix.kind.value_bytes()) as u64)
                    as *const c_void
            };
            // SAFETY: each matrix lies within its buffer, which lives until the stream is idle again.
            // CubeCL has finished with all three. cuBLAS counts by columns, so the factors change places.
            unsafe {
                result::gemm_ex(
                    blas.handle,
                    CUBLAS_OP_T,
                    CUBLAS_OP_N,
                    right.rows as i32,
                    left.rows as i32,
                    run.len() as i32,
                    one,
                    at(rights, right),
                    factor,
                    right.stride as i32,
                    at(lefts, left),
                    factor,
                    left.stride as i32,
                    if run.start == 0 { zero } else { one },
                    output as *mut c_void,
                    product,
                    right.rows as i32,
                    sum,
                    cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
                )
            }
        });
        // SAFETY: the stream is alive.
        unsafe { stream::synchronize(blas.stream) }?;
        Ok(started?)
    })?;
    Ok(products)
}
