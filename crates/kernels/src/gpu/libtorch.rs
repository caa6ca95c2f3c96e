//! Readies the libtorch that a program has linked for burn's networks.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::OnceLock;

use libloading::{Library, library_filename};

use crate::Error;

/// `at::globalContext()` and `at::Context::setAllowTF32CuDNN(bool)`, for which tch has no wrappers.
const NAMES: [&str; 2] = match cfg!(windows) {
    true => ["?globalContext@at@@YAAEAVContext@1@XZ", "?setAllowTF32CuDNN@Context@at@@QEAAX_N@Z"],
    false => ["_ZN2at13globalContextEv", "_ZN2at7Context17setAllowTF32CuDNNEb"],
};

/// Loads libtorch's CUDA part, which a linker drops since nothing names it. Then it stops cuDNN from
/// convolving in TF32, whose ten bits are too few for the tolerance. False if there is no such part.
pub fn ready_libtorch_for_cuda() -> Result<bool, Error> {
    static READY: OnceLock<Result<bool, Error>> = OnceLock::new();
    let ready = || {
        // SAFETY: its initialisers only register with the libtorch that is linked in, and it stays loaded.
        if unsafe { Library::new(library_filename("torch_cuda")) }.map(std::mem::forget).is_err() {
            return Ok(false);
        }
        let refusal =
            |error| Error::Device(format!("libtorch's TF32 cannot be turned off: {error}"));
        forbid_tf32().map(|()| true).map_err(refusal)
    };
    READY.get_or_init(ready).clone()
}

fn forbid_tf32() -> Result<(), libloading::Error> {
    // SAFETY: the library is loaded already, the names fix the parameters, and the context is static.
    unsafe {
        let library = Library::new(library_filename("torch_cpu"))?;
        let context = library.get::<unsafe extern "C" fn() -> *mut c_void>(NAMES[0])?;
        library.get::<unsafe extern "C" fn(*mut c_void, bool)>(NAMES[1])?(context(), false);
    }
    Ok(())
}
