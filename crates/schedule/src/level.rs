use crate::Error;

/// How noisy `x = a·y + √v·ε` is. Always `a² + v = 1` and `v > 0`; `a` may be zero.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Level {
    // Both are stored, because either loses its digits when derived from the other near 1.
    signal: f64,
    variance: f64,
}

impl Level {
    /// The level with `a² = alpha_bar`.
    pub fn from_alpha_bar(alpha_bar: f64) -> Result<Self, Error> {
        if !(0.0..1.0).contains(&alpha_bar) {
            return Err(Error::AlphaBar(alpha_bar));
        }
        Ok(Self { signal: alpha_bar.sqrt(), variance: 1.0 - alpha_bar })
    }

    /// The level with `√v / a = sigma`. Infinity is pure noise.
    pub fn from_sigma(sigma: f64) -> Result<Self, Error> {
        let variance = 1.0 / (1.0 + sigma.powi(-2));
        if sigma > 0.0 && variance > 0.0 {
            Ok(Self { signal: 1.0 / sigma.hypot(1.0), variance })
        } else {
            Err(Error::Sigma(sigma))
        }
    }

    /// The scale `a` of the clean example.
    pub fn signal(self) -> f64 {
        self.signal
    }

    /// The scale `√v` of the noise.
    pub fn noise(self) -> f64 {
        self.variance.sqrt()
    }

    /// The variance `v` of the noise.
    pub fn variance(self) -> f64 {
        self.variance
    }

    /// `a²`.
    pub fn alpha_bar(self) -> f64 {
        self.signal * self.signal
    }

    /// The noise-to-signal ratio `√v / a`, infinite at `a = 0`.
    pub fn sigma(self) -> f64 {
        self.noise() / self.signal
    }
}
