"""Files as NumPy, Pillow, pandas and PyArrow write them."""

import gzip
import json
import os
import pickle
import shutil
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from exporting import CIFAR, PIXELS, RANDOM, load, png, refused, save_images
from PIL import Image, ImageOps
from pyarrow import parquet

pytestmark = pytest.mark.usefixtures("in_empty_folder")

# Smooth, so that JPEG decoders differ only by their rounding.
PHOTO = Image.fromarray(RANDOM.integers(0, 256, (3, 4, 3), dtype=np.uint8)).resize((48, 32), Image.BICUBIC)


def planes(image):
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1).astype(int)


KINDS = [("PNG", mode) for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]]
KINDS += [("BMP", mode) for mode in ["1", "L", "P", "RGB"]] + [("WEBP", "RGB"), ("WEBP", "RGBA")]
KINDS += [("TIFF", mode) for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]]
KINDS += [("JPEG", mode) for mode in ["L", "RGB", "CMYK"]]


@pytest.mark.parametrize(("kind", "mode"), KINDS)
def test_each_kind_of_image_has_pillows_pixels(kind, mode):
    PHOTO.convert(mode).save("images/größe 一.JPG", kind, lossless=True, subsampling=0)
    expected = Image.open("images/größe 一.JPG").convert("L" if mode in ["1", "L", "LA"] else "RGB")
    gap = np.abs(load("images")[0] - planes(expected))
    assert gap.shape == planes(expected).shape and gap.max() <= (3 if kind == "JPEG" else 0)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled(kind):
    Image.fromarray(PIXELS[0, 0].astype(np.uint16) * 257).save("images/a.png", kind)
    assert np.array_equal(load("images")[0, 0], PIXELS[0, 0])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [3, 5, 6])
def test_exif_turns_an_image_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    PHOTO.save("images/a.png", kind, exif=exif, lossless=True, subsampling=0)
    expected = ImageOps.exif_transpose(Image.open("images/a.png"))
    assert np.abs(load("images")[0] - planes(expected)).max() <= 3


@pytest.mark.parametrize("size", [(7, 300), (64, 64), (333, 251), (20, 9)])
@pytest.mark.parametrize("side", [1, 13, 32, 100])
def test_resizing_is_within_a_grey_level_of_pillow(size, side):
    images = [Image.fromarray(RANDOM.integers(0, 2, (*size, 3), dtype=np.uint8) * 255) for _ in range(8)]
    for index, image in enumerate(images):
        image.save(f"images/{index}.png")
    expected = [planes(image.resize((side, side), Image.BILINEAR)) for image in images]
    assert np.abs(load("images", resolution=side) - expected).max() <= 1


@pytest.mark.parametrize("progressive", [False, True])
def test_an_image_that_cannot_be_read_whole_is_named(progressive):
    PHOTO.save("images/a.jpg", progressive=progressive)
    shutil.copy("images/a.jpg", "images/b.jpg")
    os.truncate("images/b.jpg", os.path.getsize("images/b.jpg") - 60)
    refused("images", "b.jpg", "cut short")
    os.rename("images/b.jpg", "images/c.heic")
    refused("images", "c.heic")


def test_a_zip_is_its_folder():
    for name, pixels in zip(["Train/b b/é.png", "Train/a/2", "Train/a/10.PNG", "test/a/1.png"], PIXELS, strict=True):
        os.makedirs(os.path.dirname(f"images/{name}"), exist_ok=True)
        with open(f"images/{name}", "wb") as file:
            file.write(png(pixels))
    for litter in ["__MACOSX/Train/._1.png", "Train/a/@eaDir/1.png", "Train/a/Thumbs.db", "Train/notes.txt"]:
        os.makedirs(os.path.dirname(f"images/{litter}"), exist_ok=True)
        with open(f"images/{litter}", "w") as file:
            file.write("BM litter")
    for path in [
        "images",
        shutil.make_archive("inside", "zip", "images"),
        shutil.make_archive("top", "zip", ".", "images"),
    ]:
        assert np.array_equal(load(path), PIXELS[[2, 1, 0]])
        assert np.array_equal(load(path, classes=["b b"]), PIXELS[:1])
        assert np.array_equal(load(path, split="test"), PIXELS[3:])
    os.truncate("top.zip", 300)
    refused("top.zip", "top.zip", "cut short")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("form", ["published", "fortran", "arrays", "scalars", "channels last", "transposed"])
def test_cifar_saved_again_by_python_3(protocol, form):
    data, labels = CIFAR.reshape(3, -1), [3, 0, 9]
    last = CIFAR.transpose(0, 2, 3, 1)
    batch = {
        "published": {b"batch_label": b"1 of 5", b"labels": labels, b"data": data, b"filenames": [b"a.png"] * 3},
        "fortran": {"data": np.asfortranarray(data), "labels": labels},
        "arrays": {"data": data.astype(">i8"), "fine_labels": np.array(labels)},
        "scalars": {"data": data, "labels": list(np.array(labels))},
        "channels last": {"data": last.copy(), "labels": labels},
        "transposed": {"data": last, "labels": labels},
    }[form]
    saved = pickle.dumps(batch, protocol)
    # NumPy 1 differs only in this module's name.
    for text in [saved, saved.replace(b"cnumpy._core", b"cnumpy.core")]:
        with open("mine", "wb") as file:
            file.write(text)
        assert np.array_equal(load("mine", classes=[3, 9]), CIFAR[[0, 2]])


@pytest.mark.parametrize(
    "names", [["train2017", "val2017"], ["cat/train", "cat/test", "dog/test"], ["car", "train", "truck"]]
)
def test_splits_and_classes_are_never_taken_for_each_other(names):
    save_images(*names)
    refused("images", "splits or classes", "dataset.split=all")
    assert len(load("images", split="all")) == len(names)


def test_held_out_images_are_of_another_split_and_the_same_class(tweedie):
    save_images("data/train/bird", "data/train/cat", "data/train/dog", "data/validation/cat", "data/validation/dog")
    pd.DataFrame({"label": [1]}).to_parquet("images/labels.parquet")
    assert load("images").ravel().tolist() == [0, 1, 2]
    for holdout in ["null", "images", "images/data/validation"]:
        words = ["dataset.path=images", "dataset.classes=[1]", f"dataset.holdout_path={holdout}"]
        metrics = json.loads((tweedie(*words, "metrics.denoising_error=true") / "metrics.json").read_text())
        assert metrics["denoising_error"] == pytest.approx(((3 - 1) / 127.5) ** 2, rel=1e-3)


def test_a_pickle_is_never_run():
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    with open("data_batch_1", "wb") as file:
        pickle.dump({"data": Trap(), "labels": [0]}, file)
    refused(".", "data_batch_1", "not a CIFAR batch")
    assert not os.path.exists("ran")


@pytest.mark.parametrize("dtype", ["u1", ">i2", "<u4", "i8", "f2", ">f4", "f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_of_any_type_order_and_layout(dtype, order):
    is_float = "f" in dtype
    for array, expected in [(PIXELS, PIXELS), (PIXELS.transpose(0, 2, 3, 1), PIXELS), (PIXELS[:, 0], PIXELS[:, :1])]:
        array = np.array(array / 128 - 1 if is_float else array, dtype, order=order)
        np.save("a.npy", array)
        np.savez_compressed("a.npz", array)
        for path in ["a.npy", "a.npz"]:
            assert np.array_equal(load(path), expected / 128 - 1 if is_float else expected)


def test_an_ambiguous_array_names_the_key_that_settles_it():
    cube = PIXELS[:, :, :3, :3]
    np.save("a.npy", cube)
    refused("a.npy", "a.npy", "dataset.layout")
    assert np.array_equal(load("a.npy", layout="channels_last"), cube.transpose(0, 3, 1, 2))
    np.save("a.npy", RANDOM.normal(size=(2, 8, 8, 4)))
    refused("a.npy", "dataset.layout")
    np.save("a.npy", PIXELS * 257.0)
    refused("a.npy", "dataset.value_range")
    np.save("a.npy", PIXELS > 127)
    assert np.array_equal(load("a.npy"), (PIXELS > 127) * 255)
    np.savez("a.npz", clean=PIXELS, noisy=PIXELS[::-1], names=np.array(list("abcd")))
    refused("a.npz", "dataset.key", "`clean`", "`noisy`")
    assert np.array_equal(load("a.npz", key="noisy"), PIXELS[::-1])


def test_an_npz_has_splits_and_labels():
    np.savez("a.npz", x_test=PIXELS[2:], x_train=PIXELS[:2], y_train=[5, 6], y_test=[[6], [5]])
    assert np.array_equal(load("a.npz", classes=[6]), PIXELS[1:2])
    assert np.array_equal(load("a.npz", classes=[6], split="test"), PIXELS[2:3])
    np.savez("a.npz", x_train=PIXELS[:2], y=[0.0, 1.0], idx=[1, 0])
    assert np.array_equal(load("a.npz", classes=[1]), PIXELS[1:2])
    refused("a.npz", "`test`", split="test")


def test_arrays_that_are_no_dataset_are_refused():
    for array, words in [
        (np.array([{"a": 1}]), ["type"]),
        (np.zeros((2, 2), complex), ["type"]),
        (np.zeros(2, [("x", "f4"), ("y", "f4")]), ["records"]),
        (np.array([[0, 1], [2, np.inf]]), ["value 1 of example 1", "inf"]),
    ]:
        np.save("a.npy", array)
        refused("a.npy", "a.npy", *words)


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "none"])
def test_parquet_as_hugging_face_stores_it(compression):
    features = {"img": {"_type": "Image"}, "label": {"names": ["dog", "cat"], "_type": "ClassLabel"}}
    os.makedirs("hub/plain_text")
    for name, rows in [("train-00000-of-00002", [0, 1]), ("train-00001-of-00002", [2]), ("test-00000-of-00001", [3])]:
        columns = {
            "img": [{"bytes": png(PIXELS[row]), "path": None} for row in rows],
            "label": [row % 2 for row in rows],
        }
        table = pa.table(columns).replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
        parquet.write_table(table, f"hub/plain_text/{name}.parquet", compression=compression, row_group_size=1)
    assert np.array_equal(load("hub"), PIXELS[:3])
    assert np.array_equal(load("hub", classes=["dog"]), PIXELS[[0, 2]])
    assert np.array_equal(load("hub/plain_text/test-00000-of-00001.parquet"), load("hub", split="test"))
    np.save("a.npy", PIXELS[:3])
    assert np.array_equal(load("hub", shuffle_seed=1, subset_size=2), load("a.npy", shuffle_seed=1, subset_size=2))
    os.rename("hub/plain_text/train-00001-of-00002.parquet", "hub/plain_text/train_extra-00000-of-00001.parquet")
    refused("hub", "1 of the 2 files")
    parquet.write_table(pa.table({"image": [{"bytes": b"no image"}]}), "bad.parquet")
    refused("bad.parquet", "bad.parquet, row 0")


def test_points_from_pandas_and_numpy():
    points = RANDOM.normal(size=(5, 3)).astype(np.float32)
    for options in [
        {},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "encoding": "utf-16"},
        {"header": False, "index": False},
    ]:
        for columns in [None, ["x", "y", "z"]]:
            pd.DataFrame(points, columns=columns).to_csv("a.csv", **options)
            assert np.array_equal(load("a.csv"), points)
    np.savetxt("a.txt", points, header="x y z")
    assert np.array_equal(load("a.txt"), points)


def test_a_header_that_claims_too_much_is_refused():
    header = b"{'descr': '<f8', 'fortran_order': False, 'shape': (4000000000, 4000000), }\n"
    claims = {
        "a.npy": b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header,
        "b.npy": b"\x93NUMPY\x02\x00\xff\xff\xff\xff{",
        "c.gz": gzip.compress(struct.pack(">4I", 0x803, 2**32 - 1, 4096, 4096)),
        "images/d.bmp": b"BM" + struct.pack("<IIIIiiHHI", 0, 0, 54, 40, 60000, 60000, 1, 24, 0) + bytes(20),
    }
    for name, claim in claims.items():
        with open(name, "wb") as file:
            file.write(claim)
        refused(name.split("/")[0], name)
