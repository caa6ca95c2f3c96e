//! Drives the public library and the real binary. One program, so that it links once.

mod configs;
mod datasets;
mod denoisers;
mod devices;
mod diffusers;
mod lesson;
mod manual;
mod metrics;
mod networks;
mod oracle;
mod refusals;
mod runs;
mod support;
mod sweeps;
