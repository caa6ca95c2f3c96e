use std::io::Write;
use std::path::Path;

use image::{GrayImage, ImageFormat, RgbImage};
use ndarray::{Array, Axis, s};
use serde_json::{Value, json};
use tweedie::data::{DatasetSpec, Error, Values, load};
use tweedie::{Cache, Dataset};

use crate::support::{Sandbox, fixture, floats, largest_gap};

fn try_open(sandbox: &Sandbox, settings: Value) -> Result<Dataset, Error> {
    let spec: DatasetSpec = serde_json::from_value(settings).unwrap();
    load(
        &DatasetSpec { download: false, ..spec },
        &sandbox.path(""),
        &Cache::new(sandbox.path("cache")),
    )
}

fn open(sandbox: &Sandbox, settings: Value) -> Dataset {
    try_open(sandbox, settings).unwrap()
}

fn pixels(dataset: &Dataset) -> &[u8] {
    let Values::Pixels(pixels) = dataset.values() else { panic!("{dataset:?} is not pixels") };
    pixels
}

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8).collect()
}

fn idx(shape: &[u32], values: &[u8]) -> Vec<u8> {
    let sizes = shape.iter().flat_map(|len| len.to_be_bytes());
    [0, 0, 8, shape.len() as u8].into_iter().chain(sizes).chain(values.iter().copied()).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn save_grey(sandbox: &Sandbox, name: &str, side: u32, value: u8) {
    let image = GrayImage::from_pixel(side, side, [value].into());
    image.save_with_format(sandbox.write(name, ""), ImageFormat::Png).unwrap();
}

#[test]
fn npy_files_give_the_same_images_in_any_layout() {
    let sandbox = Sandbox::new();
    let expected = Dataset::from_pixels(counting(180), &[3, 5, 6]).unwrap();
    for name in ["channels_last", "fortran_int64"] {
        let dataset = open(&sandbox, json!({"path": fixture(&format!("formats/{name}.npy"))}));
        assert_eq!(dataset.fingerprint(), expected.fingerprint(), "{name}");
    }
    let path = fixture("formats/big_endian_float64.npy");
    assert!(
        try_open(&sandbox, json!({"path": path})).unwrap_err().to_string().contains("value_range")
    );
    let scaled = open(&sandbox, json!({"path": path, "value_range": [0, 1]}));
    assert!(
        largest_gap(&scaled.select(&[0, 1]).unwrap(), &expected.select(&[0, 1]).unwrap()) < 1e-6
    );
}

#[test]
fn idx_files_load_by_name_whether_gzipped_or_not() {
    let sandbox = Sandbox::new();
    let (images, labels) = (idx(&[3, 2, 2], &counting(12)), idx(&[3], &[7, 1, 7]));
    sandbox.write("MNIST/raw/train-images.idx3-ubyte", gzip(&images));
    sandbox.write("MNIST/raw/train-labels.idx1-ubyte.gz", labels);
    sandbox.write("MNIST/raw/t10k-images-idx3-ubyte.gz", idx(&[1, 2, 2], &[9; 4]));
    let sevens = open(&sandbox, json!({"name": "mnist", "classes": [7]}));
    assert_eq!(
        (sevens.shape(), pixels(&sevens)),
        (&[1, 2, 2][..], &[0, 1, 2, 3, 8, 9, 10, 11][..])
    );
    assert_eq!(pixels(&open(&sandbox, json!({"name": "mnist", "split": "test"}))), [9; 4]);
}

#[test]
fn cifar_batches_load_pickled_or_binary() {
    let (pickled, binary) = (Sandbox::new(), Sandbox::new());
    pickled.write(
        "cifar-10-batches-py/data_batch_1",
        std::fs::read(fixture("formats/data_batch_1")).unwrap(),
    );
    let all = counting(2 * 3072);
    binary.write("cifar-10-batches-bin/data_batch_1.bin", [&[3], &all[..3072]].concat());
    binary.write("cifar-10-batches-bin/data_batch_2.bin", [&[5], &all[3072..]].concat());
    for sandbox in [pickled, binary] {
        let dataset = open(&sandbox, json!({"name": "cifar10"}));
        assert_eq!((pixels(&dataset), dataset.labels()), (&all[..], Some(&[3, 5][..])));
        assert_eq!(
            pixels(&open(&sandbox, json!({"name": "cifar10", "classes": ["dog"]}))),
            &all[3072..]
        );
    }
}

#[test]
fn image_folders_are_sorted_labelled_and_free_of_litter() {
    let sandbox = Sandbox::new();
    save_grey(&sandbox, "afhq/train/dog/a.JPEG", 1, 30);
    save_grey(&sandbox, "afhq/train/cat/b.png", 1, 20);
    save_grey(&sandbox, "afhq/train/cat/a b.png", 1, 10);
    save_grey(&sandbox, "afhq/val/cat/a.png", 1, 99);
    for litter in ["._a.jpg", ".DS_Store", "Thumbs.db", "notes.txt"] {
        sandbox.write(&format!("afhq/train/cat/{litter}"), "litter");
    }
    let path = sandbox.path("afhq");
    let grey = open(&sandbox, json!({"path": path}));
    assert_eq!((pixels(&grey), grey.labels()), (&[10, 20, 30][..], Some(&[0, 0, 1][..])));
    assert_eq!(pixels(&open(&sandbox, json!({"path": path, "classes": ["dog"]}))), [30]);
    assert_eq!(
        pixels(&open(&sandbox, json!({"name": "afhq", "split": "val", "resolution": 1}))),
        [99; 3]
    );

    RgbImage::from_pixel(1, 1, [1, 2, 3].into()).save(path.join("train/dog/z.bmp")).unwrap();
    let mixed = open(&sandbox, json!({"path": path, "subset_offset": 2}));
    assert_eq!(pixels(&mixed), [30, 30, 30, 1, 2, 3]);
}

#[test]
fn resizing_is_within_a_grey_level_of_pillow() {
    let sandbox = Sandbox::new();
    for side in [8, 40] {
        let ours = open(&sandbox, json!({"path": fixture("formats/photo"), "resolution": side}));
        let theirs = open(&sandbox, json!({"path": fixture(&format!("formats/photo_{side}.npy"))}));
        assert_eq!(ours.shape(), theirs.shape());
        assert!(
            pixels(&ours)
                .iter()
                .zip(pixels(&theirs))
                .all(|(ours, &theirs)| ours.abs_diff(theirs) <= 1)
        );
    }
}

#[test]
fn broken_files_are_named_with_the_cause() {
    let sandbox = Sandbox::new();
    save_grey(&sandbox, "sizes/a.png", 2, 0);
    save_grey(&sandbox, "sizes/b.png", 3, 0);
    sandbox.write("corrupt/a.jpg", "no image");
    sandbox.write("short", idx(&[u32::MAX, 28, 28], &[0; 10]));
    sandbox.write("page/train-images-idx3-ubyte.gz", "<html>Not found</html>");
    sandbox.write("gap/data_batch_2.bin", [0; 3073]);
    sandbox.write_npy("flat.npy", &Array::<f32, _>::zeros(4));
    for (path, words) in [
        ("sizes", ["b.png", "dataset.resolution"]),
        ("corrupt", ["corrupt", "a.jpg"]),
        ("short", ["short", "cut short"]),
        ("page", ["train-images", "web page"]),
        ("gap", ["data_batch_1", "missing"]),
        ("flat.npy", ["flat.npy", "[N, D]"]),
    ] {
        sandbox.refuses(&format!("run dataset.path={path}"), &words);
    }
}

#[test]
fn a_file_changed_in_place_is_read_again() {
    let sandbox = Sandbox::new();
    let stamp = |path: &Path| {
        std::fs::File::options().write(true).open(path)?.set_modified(std::time::UNIX_EPOCH)
    };
    for value in [1, 2] {
        let path = sandbox.write("images", idx(&[1, 1, 1], &[value]));
        stamp(&path).unwrap();
        assert_eq!(pixels(&open(&sandbox, json!({"path": path}))), [value]);
    }
}

#[test]
fn shuffled_halves_share_no_example() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("images", idx(&[100, 1, 1], &counting(100)));
    let half = |offset| {
        open(
            &sandbox,
            json!({"path": path, "shuffle_seed": 3, "subset_size": 50, "subset_offset": offset}),
        )
    };
    let mut both = [pixels(&half(0)), pixels(&half(50))].concat();
    assert_ne!(both, counting(100));
    both.sort();
    assert_eq!(both, counting(100));
}

#[test]
fn export_writes_the_two_gaussians_as_floats_and_pixels_as_bytes() {
    let sandbox = Sandbox::new();
    let points = floats(sandbox.tweedie("export optimal/two_gaussians --output points.npy"));
    assert_eq!(points.shape(), [4096, 2]);
    for (first, centre) in [(0, [-2.0, -1.0]), (1, [2.0, 1.0])] {
        let cluster = points.slice(s![first..;2, ..]);
        assert!(largest_gap(&cluster.mean_axis(Axis(0)).unwrap(), &ndarray::arr1(&centre)) < 0.03);
        assert!(cluster.std_axis(Axis(0), 1.0).iter().all(|std| (std - 0.35).abs() < 0.02));
    }
    let exported = open(&sandbox, json!({"path": sandbox.tweedie("export --output images.npy")}));
    assert_eq!((exported.len(), pixels(&exported)), (2000, pixels(&open(&sandbox, json!({})))));
}

#[test]
fn classes_that_are_sorted_take_turns_and_other_data_keeps_its_order() {
    let sandbox = Sandbox::new();
    sandbox.write("train-images-idx3-ubyte", idx(&[120, 1, 1], &counting(120)));
    let with_labels = |label: fn(u8) -> u8, mut settings: Value| {
        let labels = Vec::from_iter((0..120).map(label));
        sandbox.write("train-labels-idx1-ubyte", idx(&[120], &labels));
        settings["path"] = json!(sandbox.path("train-images-idx3-ubyte"));
        open(&sandbox, settings)
    };
    let (sorted, joined) = (|at| u8::from(at >= 90), |at: u8| u8::from(at % 60 >= 45));
    for label in [sorted, joined] {
        let all = with_labels(label, json!({}));
        assert!(all.labels().unwrap().chunks(20).all(|block| block.iter().sum::<u32>() == 5));
        assert_eq!(pixels(&with_labels(label, json!({"subset_size": 8}))), &pixels(&all)[..8]);
        assert_eq!(pixels(&with_labels(label, json!({"order": "file"}))), counting(120));
    }
    assert_eq!(pixels(&with_labels(|at| at.wrapping_mul(at) % 7 % 3, json!({}))), counting(120));
}
