//! How close the two passes come to the machine's memory and arithmetic limits.

use std::hint::black_box;
use std::time::Instant;

use ndarray::Array2;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use tweedie_kernels::{Coding, Isa, Softmax, Table};

/// The size of CIFAR-10, which is larger than most caches.
const ROWS: usize = 50_000;
const WIDTH: usize = 3072;

fn main() -> Result<(), tweedie_kernels::Error> {
    let mut bytes = vec![0; ROWS * WIDTH];
    SmallRng::seed_from_u64(0).fill_bytes(&mut bytes);
    let bytes: &'static [u8] = bytes.leak();
    let floats: &'static [f32] =
        Vec::from_iter(bytes[..bytes.len() / 4].iter().map(|&byte| decode(byte))).leak();
    let or = |chunk: &[u8]| chunk.iter().fold(0, |all, byte| all | byte);
    let read = fastest(|| bytes.par_chunks(1 << 20).map(or).max());

    println!(
        "| values | instructions | pass | queries | time | memory limit | arithmetic limit | share of the limit |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for isa in Isa::available() {
        let coding = Coding { scale: 1.0 / 127.5, offset: -1.0 };
        let tables = [
            ("bytes", Table::of_bytes(bytes, WIDTH, coding)?),
            ("floats", Table::of_floats(floats, WIDTH)?),
        ];
        // Without fused multiply-add, the yardstick for floats is slower than the kernel itself.
        for (values, table) in tables.into_iter().take(if isa.name() == "portable" { 1 } else { 2 })
        {
            let table = table.with_isa(isa);
            let on_all_cores = || rayon::broadcast(|_| table.multiply_in_registers(1 << 22));
            let rate = on_all_cores().iter().sum::<usize>() as f64 / fastest(on_all_cores);
            for count in [8, 256] {
                // Clean rows need only the scoring pass. With no sharpness, one summing pass follows.
                let queries = Array2::from_shape_fn((count, WIDTH), |(row, column)| {
                    decode(bytes[row * WIDTH + column])
                });
                let time = |sharpness| {
                    fastest(|| {
                        table.softmax_mean(
                            queries.view(),
                            Softmax { sharpness, shrink: 1.0, top: None },
                        )
                    })
                };
                let score = time(1e3);
                let multiply = (count * table.rows() * WIDTH) as f64 / rate;
                for (pass, seconds) in [("score", score), ("sum", time(0.0) - score)] {
                    let share = 100.0 * read.max(multiply) / seconds;
                    let [time, read, multiply] =
                        [seconds, read, multiply].map(|seconds| format!("{:.1} ms", seconds * 1e3));
                    println!(
                        "| {values} | {} | {pass} | {count} | {time} | {read} | {multiply} | {share:.0}% |",
                        isa.name()
                    );
                }
            }
        }
    }
    Ok(())
}

fn decode(byte: u8) -> f32 {
    f32::from(byte) / 127.5 - 1.0
}

fn fastest<T>(work: impl Fn() -> T) -> f64 {
    let seconds = |_| {
        let start = Instant::now();
        black_box(work());
        start.elapsed().as_secs_f64()
    };
    (0..5).map(seconds).fold(f64::INFINITY, f64::min)
}
