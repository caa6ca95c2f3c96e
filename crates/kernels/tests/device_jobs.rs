//! Results alone cannot tell that a device worked, since the CPU takes over whatever it declines.
//! The count of jobs belongs to the whole program, so this test has a program to itself.

#![cfg(feature = "wgpu")]

mod support;

use tweedie_kernels::{Coding, Device, Shifts, Softmax, TOLERANCE, Table, Windows, device_jobs};

#[test]
fn devices_take_bytes_at_both_precisions() {
    let bytes = Vec::from_iter((0..3 * 3072).map(|n| (n % 251) as u8));
    let table = Table::of_bytes(bytes, 3072, Coding { scale: 1.0 / 127.5, offset: -1.0 }).unwrap();
    let (table, x) = (table.on(Device::Wgpu).unwrap(), ndarray::Array2::zeros((1, 3072)));
    let windows = Windows { shape: [3, 32, 32], size: 7.try_into().unwrap() };
    // The first is summed in 32 bits, and the second in 64.
    for sharpness in [1.0, 1e4] {
        let softmax = Softmax { sharpness, shrink: 0.9, top: None };
        table.window_mean(x.view(), softmax, windows, Shifts::None).unwrap();
        table.patch_mean(x.view(), softmax, windows).unwrap();
    }
    assert_eq!(device_jobs(), 4);
    support::gpus().into_iter().for_each(large_images_stay_on);
}

/// Neither shape fits in one workgroup.
fn large_images_stay_on(gpu: Device) {
    let cases =
        [([3, 256, 256], &[Shifts::None][..]), ([1, 3, 600], &[Shifts::Inside, Shifts::Wrapped])];
    for ((shape, shifts), sharpness) in
        cases.into_iter().flat_map(|case| [(case, 0.5), (case, 3e3)])
    {
        let (width, jobs) = (shape.iter().product(), device_jobs());
        let scattered = |n: usize| (n as f64).powf(1.7).sin();
        let bytes = Vec::from_iter((0..2 * width).map(|n| (127.5 * (1.0 + scattered(n))) as u8));
        let x = ndarray::Array2::from_shape_fn((1, width), |(_, n)| scattered(5 * n + 1) as f32);
        let windows = Windows { shape, size: 3.try_into().unwrap() };
        let softmax = Softmax { sharpness, shrink: 0.9, top: None };
        let [expected, found] = [Device::Cpu, gpu].map(|device| {
            let table =
                Table::of_bytes(bytes.clone(), width, Coding { scale: 1.0 / 127.5, offset: -1.0 });
            let table = table.unwrap().on(device).unwrap();
            let centres =
                shifts.iter().map(|&shifts| table.window_mean(x.view(), softmax, windows, shifts));
            let others = [
                table.patch_mean(x.view(), softmax, windows),
                table.softmax_mean(x.view(), softmax),
            ];
            Vec::from_iter(centres.chain(others).flat_map(Result::unwrap))
        });
        let is_near =
            |(found, expected): (&f32, &f32)| f64::from(found - expected).abs() < TOLERANCE;
        assert!(found.iter().zip(&expected).all(is_near), "{shape:?} at {sharpness} on {gpu}");
        assert_eq!(device_jobs() - jobs, shifts.len() as u64 + 2);
    }
}
