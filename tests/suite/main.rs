//! Drives the public library and the real binary. One program, so that it links once.

mod authors;
mod clusters;
mod configs;
mod datasets;
mod denoisers;
mod devices;
mod diffusers;
mod held_out;
mod hub;
mod lesson;
mod manual;
mod metrics;
mod networks;
mod oracle;
mod pipelines;
mod records;
mod refusals;
mod runs;
mod scales;
mod score;
mod stored;
mod support;
mod sweeps;
