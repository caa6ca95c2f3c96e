"""Files whose plain reading is not the one that was meant."""

import json
import os
import pickle
import struct
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from exporting import CIFAR, PIXELS, RANDOM, load, png, refused, save_images
from PIL import Image
from pyarrow import parquet

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_flat_rows_of_pixels_need_a_shape():
    grey = CIFAR[:, :1, :28, :28]
    header = ",".join(["label", *(f"pixel{index}" for index in range(784))])
    np.savetxt("digits.csv", np.c_[[3, 1, 3], grey.reshape(3, -1)], "%d", ",", header=header, comments="")
    np.savez("batch.npz", data=CIFAR.reshape(3, -1), labels=[3, 1, 3], mean=np.zeros(3072))
    for name, images in [("digits.csv", grey), ("batch.npz", CIFAR)]:
        refused(name, name, "dataset.shape", str(list(images.shape[1:])).replace(" ", ""))
        found = load(name, shape=images.shape[1:], classes=[3])
        assert found.dtype == np.uint8 and np.array_equal(found, images[[0, 2]])
    assert load("digits.csv", shape=[784]).shape == (3, 784)
    refused("digits.csv", "dataset.shape", shape=[27, 28])
    np.save("last.npy", CIFAR.transpose(0, 2, 3, 1).reshape(3, -1))
    assert np.array_equal(load("last.npy", shape=[3, 32, 32], layout="channels_last"), CIFAR)
    refused("last.npy", "dataset.layout", shape=[32, 32, 3])
    smooth = [np.asarray(Image.fromarray(plane).resize((28, 28), Image.BICUBIC)) for plane in PIXELS[:, 0, :4, :4]]
    np.save("standardised.npy", (np.reshape(smooth, (4, -1)) - 128.0) / 50)
    refused("standardised.npy", "dataset.shape")
    np.save("embeddings.npy", RANDOM.normal(size=(3, 768)) / 28)
    assert load("embeddings.npy").shape == (3, 768)


@pytest.mark.parametrize("labelled", [True, False])
def test_the_folders_of_edms_zips_are_no_classes(labelled):
    names = [f"{index // 2:05d}/img{index:08d}.png" for index in range(4)]
    with zipfile.ZipFile("set.zip", "w") as archive:
        for name, pixels in zip(names, PIXELS, strict=True):
            archive.writestr(name, png(pixels))
        labels = list(zip(names, [0, 1, 0, 1], strict=True))[::-1] if labelled else None
        archive.writestr("dataset.json", json.dumps({"labels": labels}))
        archive.extractall("unpacked")
    for path in ["set.zip", "unpacked"]:
        if labelled:
            assert np.array_equal(load(path, classes=[1]), PIXELS[[1, 3]])
        else:
            refused(path, "no labels", classes=[1])


def test_folders_of_cifar_100_and_imagenet_batches():
    rows, small = CIFAR.reshape(3, -1), CIFAR[:, :, :16, :16]
    for folder in ["python", "binary", "imagenet/part1", "imagenet/part2", "zipped"]:
        os.makedirs(folder)
    for split, part in [("train", slice(0, 2)), ("test", slice(2, 3))]:
        batch = {b"data": rows[part], b"fine_labels": [7, 99, 7][part]}
        Path("python", split).write_bytes(pickle.dumps(batch, 2))
        Path("binary", f"{split}.bin").write_bytes(np.c_[[1, 2, 1], [7, 99, 7], rows].astype("u1")[part].tobytes())
    Path("python/meta").write_bytes(pickle.dumps({b"fine_label_names": []}, 2))
    for folder in ["python", "binary"]:
        assert np.array_equal(load(folder, classes=[99]), CIFAR[1:2])
        assert np.array_equal(load(folder, split="test"), CIFAR[2:])
    for index, name in enumerate(["part1/train_data_batch_1", "part2/train_data_batch_2", "part2/val_data"]):
        batch = {"data": small[index].reshape(1, -1), "labels": [1000 - index], "mean": np.zeros(768)}
        Path("imagenet", name).write_bytes(pickle.dumps(batch, 3))
        np.savez(Path("zipped", Path(name).name), **batch)
    for folder in ["imagenet", "zipped"]:
        assert np.array_equal(load(folder), small[:2]) and np.array_equal(load(folder, classes=[999]), small[1:2])
        assert np.array_equal(load(folder, split="val"), small[2:])


@pytest.mark.parametrize(("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("WEBP", "RGBA"), ("TIFF", "RGBA")])
def test_transparent_images_are_shown_on_white(kind, mode):
    image = Image.fromarray(RANDOM.integers(0, 256, (6, 8, 4), dtype=np.uint8)).convert(mode)
    image.save("images/a.png", kind, lossless=True, exact=True)
    shown = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    expected = np.asarray(shown).transpose(2, 0, 1)[: 1 if mode == "LA" else 3]
    assert np.abs(load("images")[0].astype(int) - expected).max() <= 1


@pytest.mark.parametrize(("dtype", "white"), [("u2", 4095), ("u2", 255), ("u1", 1)])
def test_pixels_that_use_a_sliver_of_their_type_need_a_range(dtype, white):
    image = RANDOM.integers(0, white + 1, (8, 8), dtype=dtype)
    image[0, 0] = white
    Image.fromarray(image).save("images/a.png")
    refused("images", "a.png", "dataset.value_range", f"[0,{white}]")
    assert np.abs(load("images", value_range=[0, white])[0, 0] - image / white * 255).max() <= 0.51


def test_arrays_whose_scale_is_unclear_need_a_range():
    overshot = PIXELS / 255
    overshot[:, :, 0, 0] = -0.1
    for array in [overshot, 255 * overshot, (PIXELS > 127).astype("u1"), (PIXELS > 127).astype(int)]:
        np.save("a.npy", array)
        refused("a.npy", "dataset.value_range")
    assert np.array_equal(load("a.npy", value_range=[0, 1]), np.where(PIXELS > 127, 1, -1))


def test_an_image_beside_class_folders_is_no_example():
    save_images("cat", "cat", "ship", "ship")
    Image.new("L", (1, 1), 99).save("images/cover.png")
    assert load("images").ravel().tolist() == [0, 1, 2, 3]
    assert load("images", classes=["ship"]).ravel().tolist() == [2, 3]
    for name in "abc":
        Image.new("L", (1, 1), 99).save(f"images/{name}.png")
    refused("images", "a.png", "dataset.literal")
    assert len(load("images", literal=True)) == 8


def test_an_image_is_known_by_its_content():
    image = Image.fromarray(PIXELS[0].transpose(1, 2, 0))
    for name, kind in [("a.mpo", "JPEG"), ("b", "JPEG"), ("c.ico", "PNG")]:
        image.save(f"images/{name}", kind)
    image.save("images/d.btf", "TIFF", big_tiff=True)
    found = load("images")
    assert len(found) == 4 and np.array_equal(found[3], PIXELS[0])
    image.save("images/e.dat", "GIF")
    refused("images", "e.dat", "GIF")


def test_a_decoders_panic_is_an_error_that_names_the_file():
    """A TIFF in planes, whose tiles reach past its edge."""
    lists, at = struct.pack("<3H24I", 8, 8, 8, *range(8, 3080, 256), *[256] * 12), 3080
    tags = [(256, 3, 1, 24), (257, 3, 1, 24), (258, 3, 3, at), (259, 3, 1, 1), (262, 3, 1, 2), (277, 3, 1, 3)]
    tags += [(284, 3, 1, 2), (322, 3, 1, 16), (323, 3, 1, 16), (324, 4, 12, at + 6), (325, 4, 12, at + 54)]
    directory = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags) + bytes(4)
    start = b"II*\0" + struct.pack("<I", at + len(lists))
    Path("images/a.tif").write_bytes(start + bytes([200] * 3072) + lists + directory)
    refused("images", "a.tif", "save it as PNG")


def test_a_refusal_names_the_true_cause():
    parquet.write_table(pa.table({"image": [{"bytes": png(PIXELS[0])}]}), "a.parquet", compression="lz4")
    refused("a.parquet", "a.parquet", "LZ4")
    for name in ["images/a.png", "shards/train.parquet", "batches/data_batch_1", "idx/train-images-idx3-ubyte"]:
        os.makedirs(os.path.dirname(name), exist_ok=True)
        Path(name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n")
        refused(os.path.dirname(name), name, "Git LFS")


def test_a_subset_has_every_class_however_the_labels_are_stored():
    labels = np.repeat([0, 1, 2], 4)
    images = (100 * labels).astype("u1").reshape(-1, 1, 1, 1)
    np.savez("one_hot.npz", x=images, y=np.eye(3)[labels])
    np.savez("two_kinds.npz", data=images, fine_labels=labels, coarse_labels=0 * labels)
    for index, label in enumerate(labels):
        os.makedirs(f"images/train/train/{label}", exist_ok=True)
        Image.fromarray(images[index, 0]).save(f"images/train/train/{label}/{index}.png")
    Path("images/dataset.json").write_text('{"about": "another program"}\n{"in": "JSON Lines"}')
    for path in ["one_hot.npz", "two_kinds.npz", "images"]:
        assert sorted(load(path, subset_size=3).ravel()) == [0, 100, 200]


def test_white_ink_on_a_clear_ground_is_refused():
    Image.merge("LA", [Image.new("L", (8, 6), 255), Image.fromarray(PIXELS[0, 0])]).save("images/a.png")
    refused("images", "a.png", "blank")
