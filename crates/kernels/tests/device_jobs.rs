//! Results alone cannot tell that a device worked, since the CPU takes over whatever it declines.
//! The count of jobs belongs to the whole program, so this test has a program to itself.

#![cfg(feature = "wgpu")]

use tweedie_kernels::{Coding, Device, Shifts, Softmax, Table, Windows, device_jobs};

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
}
