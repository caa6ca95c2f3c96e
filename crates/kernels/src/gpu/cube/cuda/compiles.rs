//! Compiles every kernel as CUDA would, which needs NVRTC but no GPU.

use std::collections::HashSet;
use std::ffi::{CStr, CString};

use cubecl::cuda::CudaCompiler;
use cubecl::prelude::*;
use cubecl::wgpu::{WgpuDevice, WgpuRuntime};
use cubecl::{Compiler, ExecutionMode};
use cudarc::nvrtc::result::{compile_program, create_program, get_program_log};
use rayon::prelude::*;

use super::compiler::cache_folder;
use crate::gpu::cube::kernels::fused::{Form, Goal};
use crate::gpu::cube::kernels::tally::{Counting, Recipe};
use crate::gpu::cube::kernels::{SOURCES, fused, listed, product, softmax, staged, tally};

/// A kernel's name and its CUDA source. Each `a` stands for an array, and each `n` for a number.
macro_rules! source {
    ($module:ident::$name:ident::$kernel:ident<$($number:ty),*>, $units:expr, [$($argument:ident)*] $(, $fixed:expr)*) => {{
        // A kernel's definition wants a client, and any will do.
        let client = WgpuRuntime::client(&WgpuDevice::DefaultDevice);
        let settings = KernelSettings::default().cube_dim(CubeDim::new_1d($units as u32));
        let kernel = $module::$name::$kernel::<$($number,)* _>::new(settings, client, $(source!($argument),)* $($fixed),*);
        (stringify!($name), translated(kernel))
    }};
    (a) => { ArrayCompilationArg { inplace: None } };
    (n) => { () };
}

fn translated(kernel: impl CubeKernel) -> String {
    let mut options = <CudaCompiler as Compiler>::CompilationOptions::default();
    // As CubeCL sets them for any recent card.
    (options.supports_features.grid_constants, options.supports_features.fast_math) = (true, true);
    let (definition, addresses) = (kernel.define(), kernel.address_type());
    let source =
        CudaCompiler::default().compile(definition, &options, ExecutionMode::Checked, addresses);
    source.unwrap().to_string()
}

fn sources() -> Vec<(&'static str, String)> {
    crate::Device::Wgpu.check().unwrap();
    let colour = Form {
        channels: 3,
        height: 32,
        width: 32,
        strip: 4,
        halo: 4,
        bytes: true,
        rounds: true,
        wraps: false,
        goal: Goal::Means,
    };
    let (wide, large) =
        (Form { rounds: false, ..colour }, Form { height: 64, width: 64, strip: 16, ..colour });
    let counting =
        Counting { channels: 3, bytes: true, shifts: true, wraps: false, is_final: false };
    let (own, digits) = (
        Counting { channels: 1, shifts: false, ..counting },
        Recipe { digits: 3, square_digits: 2 },
    );
    let plain = Recipe { digits: 1, square_digits: 0 };
    let mut all = vec![
        source!(product::multiply::Multiply<i32>, product::UNITS, [a a a a n n n n n n n], true),
        source!(product::scale::Scale<i32>, 256, [a a a a n n], true),
        source!(product::powers::Powers<f64>, 256, [a a a n], true),
        source!(product::square_digits::SquareDigits<>, 256, [a a a n]),
        source!(softmax::add_scores::AddScores<i32>, 256, [a a a a a a a a n n n n]),
        source!(softmax::survey::Survey<>, 1024, [a a a a a a a], 1024),
        source!(softmax::weigh::Weigh<>, 256, [a a a a a n n n], true),
        source!(softmax::add_totals::AddTotals<i32>, 256, [a a a n n n]),
        source!(listed::rescore::Rescore<>, listed::UNITS, [a a a a a n n n n], true),
        source!(listed::add_listed::AddListed<>, 256, [a a a a a a n n n n], false),
        source!(staged::score::Score<i64, i64>, 256, [a a a a a n n n n n n], true, false),
        source!(staged::sum_lines::SumLines<i64>, 256, [a a a a n n n n]),
        source!(tally::tally::Tally<i64, i64>, 256, [a a a a a a a a a a n n n n n n], plain, counting),
        source!(tally::tally::Tally<i32, i64>, 256, [a a a a a a a a a a n n n n n n], digits, own),
        source!(tally::share::Share<i32, i64>, 256, [a a a a a a a a n n n n], digits),
        source!(tally::merge::Merge<i64>, 256, [a a a a a a a a n], 3),
        source!(fused::sweep::Sweep<f64, f64>, wide.units(), [a a a a a a a a a a n n n n n], Form { bytes: false, ..wide }),
    ];
    for form in
        [colour, large, Form { wraps: true, ..colour }, Form { goal: Goal::Shares, ..colour }]
    {
        all.push(source!(fused::sweep::Sweep<f32, i32>, form.units(), [a a a a a a a a a a n n n n n], form));
    }
    for form in [wide, Form { goal: Goal::Shares, ..wide }] {
        all.push(source!(fused::sweep::Sweep<i64, i64>, form.units(), [a a a a a a a a a a n n n n n], form));
    }
    all
}

#[test]
fn every_kernel_compiles_for_three_generations_without_spills() {
    let (all, headers) = (sources(), cache_folder("tests").unwrap().join("include"));
    let kernels: usize =
        SOURCES.iter().map(|source| source.matches("#[cube(launch)]").count()).sum();
    assert_eq!(HashSet::<_>::from_iter(all.iter().map(|(name, _)| name)).len(), kernels);
    all.par_iter().for_each(|(name, source)| {
        for architecture in ["sm_80", "sm_90a", "sm_120a"] {
            let options = [
                format!("--gpu-architecture={architecture}"),
                format!("--include-path={}", headers.display()),
                "--ptxas-options=-v".into(),
            ];
            let source = CString::new(&**source).unwrap();
            let program = create_program(&source, None).unwrap();
            // SAFETY: the program is alive, and its log ends in a zero.
            let log = unsafe {
                let _ = compile_program(program, &options);
                CStr::from_ptr(get_program_log(program).unwrap().as_ptr())
                    .to_string_lossy()
                    .into_owned()
            };
            let is_clean = log.contains(" 0 bytes stack frame, 0 bytes spill stores");
            assert!(is_clean, "{name} for {architecture}: {log}");
        }
    });
}
