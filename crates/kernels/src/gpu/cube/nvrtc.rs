//! Compiles the kernels as CUDA would, which needs NVRTC but no GPU.

use cubecl::cuda::{CudaCompiler, install};
use cubecl::prelude::*;
use cubecl::wgpu::{WgpuDevice, WgpuRuntime};
use cubecl::{Compiler, ExecutionMode};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

use super::kernel::{Form, PassCompilationArg, merge, sweep};

fn compile(kernel: impl CubeKernel) -> String {
    let mut options = <CudaCompiler as Compiler>::CompilationOptions::default();
    // As CubeCL sets them for any recent card.
    (options.supports_features.grid_constants, options.supports_features.fast_math) = (true, true);
    let addresses = kernel.address_type();
    let source = CudaCompiler::default().compile(
        kernel.define(),
        &options,
        ExecutionMode::Checked,
        addresses,
    );
    let include_paths = Vec::from(
        [install::include_path(), install::cccl_include_path()]
            .map(|path| path.display().to_string()),
    );
    let options = CompileOptions { include_paths, arch: Some("sm_90a"), ..Default::default() };
    compile_ptx_with_opts(source.unwrap().to_string(), options).unwrap().to_src()
}

fn compile_both<C: Numeric, S: Int>(form: Form) {
    // A kernel's definition wants a client, and any will do.
    let client = || WgpuRuntime::client(&WgpuDevice::DefaultDevice);
    let settings = || KernelSettings::default().cube_dim(CubeDim::new_1d(256));
    let a = || ArrayCompilationArg { inplace: None };
    let pass = PassCompilationArg {
        first_image: (),
        end_image: (),
        images_per_cube: (),
        before: (),
        after: (),
        middle: (),
    };
    let ptx = compile(sweep::Sweep::<C, S, _>::new(
        settings(),
        client(),
        a(),
        a(),
        a(),
        a(),
        a(),
        a(),
        a(),
        a(),
        pass,
        form,
    ));
    assert!(!ptx.contains(".local"), "a unit's arrays must stay in registers");
    assert!(
        compile(merge::Merge::<S, _>::new(settings(), client(), a(), a(), a(), a(), a(), 4))
            .contains(".entry")
    );
}

#[test]
fn every_kind_of_kernel_compiles() {
    for (bytes, wraps, spreads) in
        [(true, false, false), (true, true, false), (true, false, true), (false, false, false)]
    {
        let form = Form { channels: 3, height: 32, width: 32, strip: 4, bytes, wraps, spreads };
        compile_both::<f32, i32>(form);
        compile_both::<i64, i64>(form);
    }
}
