//! The datasets that have names, and where each is kept.

use std::num::NonZeroUsize;
use std::path::Path;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, StandardNormal};

use super::images::Images;
use super::source::{Source, files_under};
use super::{DatasetSpec, Order};
use crate::{Error, Progress};

/// A dataset that `dataset.name` can ask for.
pub struct Named {
    /// What a config calls it.
    pub name: &'static str,
    /// What it is, and how it is obtained.
    pub about: &'static str,
    place: Place,
}

enum Place {
    Shipped,
    Generated,
    /// In the first of `folders` that has it. Downloads go to the last.
    Archives {
        folders: &'static [&'static str],
        remote: Remote,
    },
    Photos {
        folder: &'static str,
        has_splits: bool,
        side: usize,
        publisher: &'static str,
    },
}

/// Where to download a dataset from.
#[cfg_attr(not(feature = "download"), allow(dead_code))]
pub enum Remote {
    /// The MD5 sums of the training images and labels, then the test images and labels.
    Idx {
        url: &'static str,
        md5: [&'static str; 4],
    },
    Tarball {
        url: &'static str,
        file: &'static str,
        sha256: &'static str,
    },
}

/// Every named dataset.
pub const NAMED: &[Named] = &[
    Named {
        name: "fashion_mnist_2k",
        about: "the first 2,000 Fashion-MNIST training images, 1x28x28; built in",
        place: Place::Shipped,
    },
    Named {
        name: "two_gaussians",
        about: "4,096 points, or subset_size, around (-2, -1) and (2, 1); generated",
        place: Place::Generated,
    },
    Named {
        name: "mnist",
        about: "60,000 digits, 1x28x28; downloaded",
        place: Place::Archives {
            folders: &["MNIST/raw"],
            remote: Remote::Idx {
                url: "https://ossci-datasets.s3.amazonaws.com/mnist",
                md5: [
                    "f68b3c2dcbeaaa9fbdd348bbdeb94873",
                    "d53e105ee54ea40749a09fcbcd1e9432",
                    "9fb629c4189551a2d022fa330f9573f3",
                    "ec29112dd5afa0611ce80d1b7f02629c",
                ],
            },
        },
    },
    Named {
        name: "fashion_mnist",
        about: "60,000 clothes, 1x28x28; downloaded",
        place: Place::Archives {
            folders: &["FashionMNIST/raw"],
            remote: Remote::Idx {
                url: "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
                md5: [
                    "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
                    "25c81989df183df01b3e8a0aad5dffbe",
                    "bef4ecab320f06d8554ea6380940ec79",
                    "bb300cfdad3c16e7a12a480ee83cd310",
                ],
            },
        },
    },
    Named {
        name: "cifar10",
        about: "50,000 photos, 3x32x32; downloaded",
        place: Place::Archives {
            folders: &["cifar-10-batches-py", "cifar-10-batches-bin"],
            remote: Remote::Tarball {
                url: "https://www.cs.toronto.edu/~kriz",
                file: "cifar-10-binary.tar.gz",
                sha256: "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
            },
        },
    },
    Named {
        name: "celeba_hq",
        about: "30,000 faces, 3x256x256; non-commercial, so you supply it",
        place: Place::Photos {
            folder: "celebahq-resized-256x256/versions/1/celeba_hq_256",
            has_splits: false,
            side: 256,
            publisher: "https://www.kaggle.com/datasets/badasstechie/celebahq-resized-256x256",
        },
    },
    Named {
        name: "afhq",
        about: "15,000 animal faces, 3x512x512; non-commercial, so you supply it",
        place: Place::Photos {
            folder: "afhq",
            has_splits: true,
            side: 512,
            publisher: "https://github.com/clovaai/stargan-v2",
        },
    },
];

/// The source that `spec` names, and what is left of `spec` to apply to it.
pub fn find(
    spec: &DatasetSpec,
    root: &Path,
    progress: &dyn Progress,
) -> Result<(Source, DatasetSpec), Error> {
    let Some(Named { name, place, .. }) =
        NAMED.iter().find(|named| named.name.eq_ignore_ascii_case(&spec.name))
    else {
        let names: Vec<_> = NAMED.iter().map(|named| named.name).collect();
        let cause = format!(
            "`{}` is not one of {}; dataset.path takes your own files",
            spec.name,
            names.join(", ")
        );
        return Err(Error::Setting { key: "name", cause });
    };
    let split = spec.split.as_str();
    let splits = match place {
        Place::Shipped | Place::Photos { has_splits: false, .. } => &["train"][..],
        Place::Generated | Place::Archives { .. } => &["train", "test"],
        Place::Photos { .. } => &["train", "val", "test"],
    };
    if !splits.contains(&split) {
        let cause = format!("{name} has no `{split}` split, only {}", splits.join(", "));
        return Err(Error::Setting { key: "split", cause });
    }

    match place {
        Place::Shipped => {
            let images = include_bytes!("../../assets/fashion-images-idx3-ubyte.gz");
            let labels = include_bytes!("../../assets/fashion-labels-idx1-ubyte.gz");
            Ok((Source::Shipped(images, labels), spec.clone()))
        }
        Place::Generated => two_gaussians(spec),
        Place::Archives { folders, remote } => {
            let look = || {
                let present =
                    folders.iter().map(|folder| root.join(folder)).filter(|folder| folder.is_dir());
                present
                    .map(|folder| Source::archives_in(&folder, split))
                    .find_map(Result::transpose)
                    .transpose()
            };
            let mut source = look()?;
            if source.is_none() && spec.download {
                fetch(remote, spec, &root.join(folders[folders.len() - 1]), progress)?;
                source = look()?;
            }
            let advice =
                "put its files there, or set dataset.root, or dataset.download=true".into();
            Ok((
                source.ok_or(Error::Missing { name, folder: root.join(folders[0]), advice })?,
                spec.clone(),
            ))
        }
        &Place::Photos { folder, has_splits, side, publisher } => {
            let folder = if has_splits { root.join(folder).join(split) } else { root.join(folder) };
            if !folder.is_dir() {
                let advice = format!(
                    "get it from {publisher} (non-commercial terms) and put its images there"
                );
                return Err(Error::Missing { name, folder, advice });
            }
            let resolution = spec.resolution.or(NonZeroUsize::new(side));
            let spec = DatasetSpec { resolution, ..spec.clone() };
            let mut images = Images::in_folder(&folder, files_under(&folder)?, &spec)?;
            images.colour = true;
            Ok((Source::Images(images), spec))
        }
    }
}

#[cfg(feature = "download")]
use super::download::fetch;

#[cfg(not(feature = "download"))]
fn fetch(_: &Remote, _: &DatasetSpec, _: &Path, _: &dyn Progress) -> Result<(), Error> {
    Err(Error::Setting { key: "download", cause: "this build lacks the `download` feature".into() })
}

/// Points from the two clusters in turn. A longer draw starts with the shorter one.
fn two_gaussians(spec: &DatasetSpec) -> Result<(Source, DatasetSpec), Error> {
    const CENTRES: [[f32; 2]; 2] = [[-2.0, -1.0], [2.0, 1.0]];
    const STD: f32 = 0.35;
    const MOST_POINTS: usize = 100_000_000;

    let size = spec.subset_size.or(NonZeroUsize::new(4096));
    let end = spec.subset_offset.saturating_add(size.map_or(0, usize::from));
    if end > MOST_POINTS {
        let cause = format!("two_gaussians draws at most {MOST_POINTS} points");
        return Err(Error::Setting { key: "subset_size", cause });
    }
    // The points are independent already, so another order is just another draw.
    let draw = crate::Fingerprint::of(&spec.split).with(&spec.shuffle_seed);
    let seed = if spec.order == Order::Reversed { draw.with(&spec.order) } else { draw }.to_seed();
    let mut noise = StandardNormal.sample_iter(Xoshiro256PlusPlus::seed_from_u64(seed));
    let drawn = if spec.classes.is_some() { 2 * end } else { end };
    let labels: Vec<u32> = (0..2).cycle().take(drawn).collect();
    let centres = labels.iter().flat_map(|&label| CENTRES[label as usize]);
    let values =
        centres.zip(&mut noise).map(|(centre, noise): (f32, f32)| centre + STD * noise).collect();
    let spec =
        DatasetSpec { order: Order::File, shuffle_seed: None, subset_size: size, ..spec.clone() };
    Ok((Source::Points { width: 2, values, labels }, spec))
}
