//! Has `cargo test` compile and run the Rust in the manual. `suite/manual.rs` runs its commands.

#[cfg(doctest)]
#[doc = include_str!("../docs/extending.md")]
struct Extending;
