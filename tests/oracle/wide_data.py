"""Makes the wide benchmark's inputs from a .npy file of images: other kinds of data, and each file format."""

import gzip
import io
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image

IMAGES = 20_000


def resized(images: torch.Tensor, side: int) -> NDArray[np.uint8]:
    colour = F.interpolate(images.float(), side, mode="bicubic").expand(-1, 3, -1, -1)
    return colour.round().clamp(0, 255).byte().numpy()


def spiral(count: int) -> NDArray[np.float32]:
    turn = 9 * torch.rand(count).sqrt()
    return (torch.stack([turn * turn.cos(), turn * turn.sin()], 1) / 4 + 0.05 * torch.randn(count, 2)).numpy()


def png(image: NDArray[np.uint8]) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image.transpose(1, 2, 0)).save(file, "png")
    return file.getvalue()


def formats(images: NDArray[np.uint8], folder: Path) -> None:
    np.savez_compressed(folder / "images.npz", images)
    header = np.array([0x803, 3 * len(images), 32, 32], ">u4").tobytes()
    (folder / "images.idx.gz").write_bytes(gzip.compress(header + images.tobytes(), 6))
    batch = {b"labels": [0] * len(images), b"data": images.reshape(len(images), -1)}
    (folder / "data_batch_1").write_bytes(pickle.dumps(batch, 4))
    np.savetxt(folder / "points.csv", spiral(1_000_000), "%.6f", ",", header="x,y", comments="")

    files = {f"{index:05}.png": png(image) for index, image in enumerate(images)}
    column = [{"bytes": content, "path": name} for name, content in files.items()]
    pq.write_table(pa.table({"image": column}), folder / "images.parquet")
    for name in ("png", "jpeg", "photos"):
        (folder / name).mkdir()
    with zipfile.ZipFile(folder / "images.zip", "w") as archive:
        for index, (name, content) in enumerate(files.items()):
            archive.writestr(name, content)
            (folder / "png" / name).write_bytes(content)
            image = Image.open(io.BytesIO(content))
            image.save(folder / "jpeg" / f"{index:05}.jpg", quality=90)
            if index < 1000:
                image.resize((512, 512)).save(folder / "photos" / f"{index:05}.jpg", quality=90)


def main(source: Path, folder: Path) -> None:
    torch.manual_seed(0)
    given = torch.from_numpy(np.load(source))
    given = given[torch.randperm(len(given))[:IMAGES]]
    images = resized(given, 32)
    np.save(folder / "images.npy", images)
    np.save(folder / "large.npy", resized(given[:4000], 64))
    encoded = F.conv2d(torch.from_numpy(images) / 127.5 - 1, torch.randn(4, 3, 4, 4), stride=2, padding=1).asinh()
    np.save(folder / "latents.npy", (encoded / encoded.std()).numpy())
    np.save(folder / "points.npy", spiral(IMAGES))
    formats(images, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
