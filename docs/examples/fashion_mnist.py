"""Classify the 10,000 Fashion-MNIST test images by their nearest of 60,000 training images.

The data is Debian's package dataset-fashion-mnist; or name a folder with the same four files.
"""

import gzip
import sys
import time
from pathlib import Path

import numpy as np

import knncore

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist")
if not folder.is_dir():
    sys.exit(f"{folder} does not exist.\n{__doc__}")


def read(name, header_bytes):
    return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, -1, header_bytes)


def load(part):
    images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28 * 28)
    return images, read(f"{part}-labels-idx1-ubyte.gz", 8)


train, test = load("train"), load("t10k")

start = time.perf_counter()
model = knncore.KNNClassifier(k=1).fit(*train)
fitted = time.perf_counter()
accuracy = model.score(*test)
end = time.perf_counter()

print(f"1-NN accuracy: {accuracy:.2%}")
print(f"time: {end - start:.2f} s ({fitted - start:.2f} s to fit, {end - fitted:.2f} s to predict)")
knncore.show_config()
