//! Finds an NVRTC and a cuBLAS that suit a GPU and its driver, and loads them for `cudarc`.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fmt, fs};

use libloading::Library;

use crate::Error;
use crate::gpu::cube::card::lock;

const FIX: &str = "`pip install tweedie-diffusion[cuda]` and `cargo xtask experiment --backend cuda` \
                   bring NVIDIA's libraries, and TWEEDIE_CUDA can name their folder";
/// Where libraries lie below a toolkit, and below the `nvidia` folder of NVIDIA's wheels.
const PARTS: [&str; 4] = ["", "cuda_nvrtc", "cublas", "cu13"];
const FOLDERS: [&str; 6] = ["", "lib", "lib64", "bin", "bin/x64", "bin/x86_64"];

static HINTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds a place to find NVRTC and cuBLAS in: a CUDA toolkit, or the `nvidia` folder of NVIDIA's wheels.
pub fn look_for_cuda_in(folder: impl Into<PathBuf>) {
    lock(&HINTS).push(folder.into());
}

/// One of CUDA's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub i32, pub i32);

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

#[derive(Clone, Copy)]
pub struct Needs {
    /// Such as 90, for an H100.
    pub capability: i32,
    pub driver: Version,
}

impl Needs {
    /// The first NVRTC that knows the card.
    fn oldest(self) -> Version {
        match self.capability {
            ..100 => Version(12, 0),
            100 | 101 | 120 => Version(12, 8),
            103 | 121 => Version(12, 9),
            _ => Version(13, 0),
        }
    }

    /// A driver refuses what a newer NVRTC writes, and NVRTC 13 has forgotten the cards before Turing.
    fn allow(self, nvrtc: Version) -> bool {
        (self.oldest()..=self.driver).contains(&nvrtc) && (nvrtc.0 < 13 || self.capability >= 75)
    }

    fn refusal(self, found: &str) -> Error {
        let (oldest, Self { capability, driver }) = (self.oldest(), self);
        Error::Device(match oldest > driver {
            true => format!(
                "the NVIDIA driver is for CUDA {driver}, and this GPU needs {oldest}: update it"
            ),
            false => format!(
                "an sm_{capability} GPU with this driver needs NVRTC {oldest} to {driver}, but {found}: {FIX}"
            ),
        })
    }
}

/// Files in the order to load them.
#[derive(Debug, PartialEq)]
pub struct Libraries {
    nvrtc: [PathBuf; 2],
    cublas: [PathBuf; 2],
}

impl Libraries {
    pub fn find(needs: Needs) -> Result<Self, Error> {
        Self::find_in(&roots(), needs)
    }

    fn find_in(roots: &[PathBuf], needs: Needs) -> Result<Self, Error> {
        let parts = roots.iter().flat_map(|root| PARTS.map(|part| root.join(part)));
        let folders = parts.flat_map(|part| FOLDERS.map(|folder| part.join(folder)));
        let folders = Vec::from_iter(folders.filter(|folder| folder.is_dir()));
        let all = Vec::from_iter(folders.iter().flat_map(|folder| nvrtcs_in(folder)));
        let Some((_, nvrtc)) = all.iter().find(|(version, _)| needs.allow(*version)) else {
            let found = all
                .first()
                .map(|(version, [_, path])| format!("{} is of {version}", path.display()));
            return Err(needs.refusal(found.as_deref().unwrap_or("none is installed")));
        };
        let majors = [13, 12]
            .into_iter()
            .filter(|&major| needs.allow(Version(major, 0).max(needs.oldest())));
        let majors = Vec::from_iter(majors.filter(|&major| major >= needs.oldest().0));
        let pairs = folders.iter().flat_map(|folder| {
            majors.iter().map(|&major| {
                ["cublasLt", "cublas"].map(|name| folder.join(file_name(name, major)))
            })
        });
        let cublas = pairs.into_iter().find(|pair| pair.iter().all(|path| path.exists()));
        let cublas =
            cublas.ok_or_else(|| Error::Device(format!("no cuBLAS suits this driver: {FIX}")))?;
        Ok(Self { nvrtc: nvrtc.clone(), cublas })
    }

    /// Returns the version of the NVRTC that `cudarc` then has. It opens libraries by bare names, so
    /// it takes these unless the library path has others.
    pub fn load(mut self, needs: Needs) -> Result<Version, Error> {
        if cfg!(windows) {
            // `cudarc` does not try the name of NVRTC 12's file.
            let alias = super::compiler::cache_folder(&self.nvrtc)?.join("nvrtc.dll");
            drop(fs::copy(&self.nvrtc[1], &alias));
            self.nvrtc[1] = alias;
        }
        for path in self.nvrtc.iter().chain(&self.cublas) {
            // SAFETY: these libraries ask nothing of the program that loads them, and they stay loaded.
            let library = unsafe { Library::new(path) };
            library
                .map(std::mem::forget)
                .map_err(|error| Error::Device(format!("{}: {error}", path.display())))?;
        }
        let mut version = Version(0, 0);
        // SAFETY: it writes two numbers.
        unsafe { cudarc::nvrtc::sys::nvrtcVersion(&mut version.0, &mut version.1) };
        match needs.allow(version) {
            true => Ok(version),
            false => Err(Error::Device(format!(
                "the library path leads to NVRTC {version}, which does not suit this GPU and driver: take that \
                 off the path, or put a link called libnvrtc.so to {} before it",
                self.nvrtc[1].display()
            ))),
        }
    }
}

/// Those that the user chose come first.
fn roots() -> Vec<PathBuf> {
    let listed =
        |name| env::var_os(name).map_or(Vec::new(), |list| env::split_paths(&list).collect());
    let search = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
    let system = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let mut roots = [listed("TWEEDIE_CUDA"), lock(&HINTS).clone()].concat();
    roots.extend([search, "CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX"].into_iter().flat_map(listed));
    roots.extend(["/usr/local/cuda", "/opt/cuda", &system].map(PathBuf::from));
    roots.extend(
        entries(Path::new("/usr/local"))
            .filter(|(name, _)| name.starts_with("cuda-"))
            .map(|(_, path)| path),
    );
    roots.retain(|root| !root.as_os_str().is_empty());
    roots
}

fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}

fn file_name(library: &str, major: i32) -> String {
    match (cfg!(windows), library) {
        (true, "nvrtc") => format!("nvrtc64_{major}0_0.dll"),
        (true, _) => format!("{library}64_{major}.dll"),
        (false, _) => format!("lib{library}.so.{major}"),
    }
}

/// Only the name of NVRTC's companion tells its whole version without loading it.
fn nvrtcs_in(folder: &Path) -> impl Iterator<Item = (Version, [PathBuf; 2])> {
    entries(folder).filter_map(move |(name, builtins)| {
        let (major, minor) = match name.strip_prefix("nvrtc-builtins64_") {
            Some(rest) => rest.strip_suffix(".dll")?.split_at_checked(2)?,
            None => name.strip_prefix("libnvrtc-builtins.so.")?.split_once('.')?,
        };
        let version = Version(major.parse().ok()?, minor.parse().ok()?);
        let nvrtc = folder.join(file_name("nvrtc", version.0));
        nvrtc.exists().then_some((version, [builtins, nvrtc]))
    })
}

#[test]
#[cfg(unix)]
fn the_first_libraries_that_suit_the_card_and_the_driver_are_chosen() {
    let machine = tempfile::tempdir().unwrap();
    let installs = [
        ("11.8", "lib64", "lib64"),
        ("13.0", "cu13/lib", "cu13/lib"),
        ("12.4", "lib64", "lib64"),
        ("12.8", "cuda_nvrtc/lib", "cublas/lib"),
    ];
    let roots = installs.map(|(version, nvrtc, cublas)| {
        let (root, major) = (machine.path().join(version), &version[..2]);
        for (folder, name, end) in [
            (nvrtc, "nvrtc", major),
            (nvrtc, "nvrtc-builtins", version),
            (cublas, "cublas", major),
            (cublas, "cublasLt", major),
        ] {
            fs::create_dir_all(root.join(folder)).unwrap();
            fs::write(root.join(folder).join(format!("lib{name}.so.{end}")), "").unwrap();
        }
        root
    });
    let find = |roots: &[PathBuf], capability, driver| {
        Libraries::find_in(roots, Needs { capability, driver })
    };
    for (capability, driver, chosen) in [
        (90, Version(13, 0), 1),
        (90, Version(12, 9), 2),
        (100, Version(12, 8), 3),
        (70, Version(13, 1), 2),
    ] {
        let found = find(&roots, capability, driver).unwrap();
        assert!(
            found.nvrtc[1].starts_with(&roots[chosen]),
            "sm_{capability} on {driver}: {found:?}"
        );
        assert!(found.cublas[1].to_str().unwrap().ends_with(&installs[chosen].0[..2]));
    }
    let refusal =
        |roots, capability, driver| find(roots, capability, driver).unwrap_err().to_string();
    assert!(refusal(&roots, 90, Version(12, 2)).contains("needs NVRTC 12.0 to 12.2"));
    assert!(refusal(&roots, 120, Version(12, 4)).contains("needs 12.8: update it"));
    assert!(refusal(&[], 80, Version(12, 4)).contains("none is installed: `pip install"));
}
