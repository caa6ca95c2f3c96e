//! Runs the commands and configs in the manual, on small stand-ins for what they would download.

use std::fs;
use std::path::Path;

use ndarray::Array;

use crate::support::Sandbox;

/// What this test leaves to others, or to a machine with PyTorch or a GPU. The system tests run the
/// commands that build or scaffold.
const ELSEWHERE: [&str; 11] = [
    "cargo test",
    "cargo run",
    "cargo install",
    "cargo xtask new-denoiser",
    "cargo xtask experiment mirrored/",
    "cargo xtask experiment --backend",
    "cargo xtask bench",
    "cargo xtask check",
    "tweedie check",
    "source <(tweedie completions bash)",
    "tweedie run studies/memorisation --slurm",
];

/// The text of each fenced block in `language`.
fn blocks(language: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut pages =
        Vec::from_iter(docs.filter(|path| path.is_file()).chain([root.join("README.md")]));
    pages.sort();
    let of_page = |path| {
        let (text, fence) = (fs::read_to_string(path).unwrap(), format!("```{language}\n"));
        Vec::from_iter(
            text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()),
        )
    };
    pages.into_iter().flat_map(of_page).collect()
}

fn with_stand_ins() -> Sandbox {
    let sandbox = Sandbox::new();
    let noise = |len: usize| (0..len).map(|index| (index * index / 7) as u8);
    for split in ["train", "t10k"] {
        let file = |kind: &str, header: &[u32], values: Vec<u8>| {
            let bytes = header.iter().flat_map(|word| word.to_be_bytes()).chain(values);
            sandbox.write(
                &format!("data/datasets/FashionMNIST/raw/{split}-{kind}-ubyte"),
                Vec::from_iter(bytes),
            );
        };
        file(
            "images-idx3",
            &[0x803, 20, 8, 8],
            noise(20 * 64).map(|pixel| if split == "train" { pixel } else { !pixel }).collect(),
        );
        file("labels-idx1", &[0x801, 20], vec![0; 20]);
    }
    for batch in 1..=5 {
        let image = [0].into_iter().chain(noise(3072 + batch).skip(batch));
        sandbox.write(
            &format!("data/datasets/cifar-10-batches-bin/data_batch_{batch}.bin"),
            Vec::from_iter(image),
        );
    }
    let unseen = [0].into_iter().chain(noise(3072).map(|pixel| !pixel));
    sandbox.write("data/datasets/cifar-10-batches-bin/test_batch.bin", Vec::from_iter(unseen));
    image::RgbImage::new(5, 4).save(sandbox.write("my/images/a.png", "")).unwrap();
    sandbox.write_npy("x.npy", &Array::<f32, _>::zeros((2, 1, 28, 28)));
    let sample = |(index, _, row, column)| ((index + row * column) as f32).sin();
    sandbox.write_npy("samples.npy", &Array::from_shape_fn((8, 1, 28, 28), sample));
    let network = sandbox.tweedie(
        "train dataset.name=cifar10 dataset.resolution=8 model.name=unet model.params.widths=[8] train.steps=1",
    );
    sandbox.write(
        "google/ddpm-cifar10-32/model.safetensors",
        fs::read(network.join("model.safetensors")).unwrap(),
    );
    sandbox
}

#[test]
fn every_command_succeeds() {
    let (sandbox, mut count) = (with_stand_ins(), 0);
    for line in blocks("sh").iter().flat_map(|block| block.lines()) {
        if ELSEWHERE.iter().any(|start| line.starts_with(start)) {
            continue;
        }
        let line = line.replace("cargo xtask experiment", "tweedie run");
        let mut words = shlex::split(&line).unwrap();
        assert_eq!(words.remove(0), "tweedie", "{line}");
        if ["two_gaussians", "unet/memorise", "train"]
            .iter()
            .any(|word| words.contains(&word.to_string()))
        {
            words.extend(["train.steps=2", "sampling.num_samples=4"].map(String::from));
        }
        if line.contains("cifar10") || line.contains("vs_unet") || line.contains("studies/best") {
            words.push("dataset.resolution=8".into());
        }
        let output = sandbox.command("").args(words).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        count += 1;
    }
    assert!(count > 20);
}

#[test]
fn every_config_runs() {
    let sandbox = Sandbox::new();
    // The Python package's tests run those that need it.
    for yaml in blocks("yaml").into_iter().filter(|yaml| !yaml.contains("name: python")) {
        sandbox.write("example.yaml", yaml);
        sandbox.tweedie("run example.yaml");
    }
}

#[test]
fn the_manual_names_every_key_and_param() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").read_dir().unwrap();
    let manual =
        String::from_iter(docs.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok()));
    let registry = tweedie::registry();
    let params = registry.models().flat_map(|model| model.params());
    for param in params.chain(tweedie::params::describe::<tweedie::Config>()) {
        let word = param.name.rsplit('.').next().unwrap();
        assert!(manual.contains(&format!("{word}`")), "{} is not in the manual", param.name);
        assert!(!param.about.is_empty() && param.kind != "any", "{param:?}");
    }
}
