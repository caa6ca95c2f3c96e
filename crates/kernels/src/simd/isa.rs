//! Chooses vector instructions at run time.

use std::sync::OnceLock;

use fearless_simd::{Level, dispatch};

use crate::Error;

/// A set of vector instructions that this machine has.
#[derive(Debug, Clone, Copy)]
pub struct Isa {
    name: &'static str,
    pub(crate) level: Level,
}

impl Isa {
    /// Every set that this machine has, fastest first. The last is always `portable`.
    pub fn available() -> Vec<Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            ("avx512", Level::new().as_avx512().map(Level::Avx512)),
            #[cfg(target_arch = "x86_64")]
            ("avx2", Level::new().as_avx2().map(Level::Avx2)),
            ("portable", Some(Level::baseline())),
        ];
        levels.into_iter().filter_map(|(name, level)| Some(Self { name, level: level? })).collect()
    }

    /// The fastest set, or the one that the `TWEEDIE_ISA` environment variable names.
    pub fn detect() -> Result<Self, Error> {
        let available = Self::available();
        let asked = std::env::var("TWEEDIE_ISA").unwrap_or_default();
        let wanted = |isa: &&Self| asked.is_empty() || asked.eq_ignore_ascii_case(isa.name);
        available.iter().find(wanted).copied().ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|isa| isa.name).collect();
            Error::Isa { asked, available: names.join(", ") }
        })
    }

    /// What [`Self::detect`] finds, for kernels that have no table. A table reports a wrong name.
    pub(crate) fn chosen_level() -> Level {
        static LEVEL: OnceLock<Level> = OnceLock::new();
        *LEVEL.get_or_init(|| Self::detect().map_or_else(|_| Level::new(), |isa| isa.level))
    }

    /// `avx512`, `avx2` or `portable`.
    pub fn name(self) -> &'static str {
        self.name
    }
}

/// Compiles a loop of your own for each set of instructions, and runs the one that [`Isa::detect`] finds.
/// Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    dispatch!(Isa::chosen_level(), _ => work())
}
