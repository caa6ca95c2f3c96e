//! Drives the public library and the real binary. One program, so that it links once.

mod configs;
mod datasets;
mod diffusers;
mod oracle;
mod refusals;
mod runs;
mod support;
