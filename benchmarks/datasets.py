"""The data that the benchmarks run on. Each function returns (rows, queries)."""

import gzip
import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(os.environ.get("KNNCORE_DATA", Path(__file__).parents[2] / "shared" / "data"))
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
CACHE = Path(__file__).parent / ".cache"
QUERIES = 2000


def existing(path):
    if not path.exists():
        pytest.skip(f"{path} is missing; docs/performance.md says where the data comes from")
    return path


def split(points, queries=QUERIES, dtype=np.float32):
    points = points.astype(dtype, copy=False)
    return points[queries:], points[:queries]


def normal(rows, features):
    return np.random.default_rng(0).standard_normal((rows, features), dtype=np.float32)


def gaussian(rows=100_000, features=128, queries=QUERIES, dtype=np.float32):
    return split(normal(rows + queries, features), queries, dtype)


def uniform(rows, features, queries, dtype=np.float32):
    return split(np.random.default_rng(0).random((rows + queries, features)), queries, dtype)


def bunny():
    rows = np.load(existing(SHARED / "bunny.npz"))["x"]
    return rows, np.random.default_rng(0).permutation(rows) + 1e-3 * normal(*rows.shape)


def cities():
    """Latitude and longitude in radians."""
    data = np.load(existing(SHARED / "cities.npz"))
    places = np.radians(np.column_stack([data["latitude"], data["longitude"]]))
    return split(np.random.default_rng(0).permutation(places), 20_000, np.float64)


def tight_clusters(clusters):
    rng = np.random.default_rng(1)
    centres = 1000 * rng.standard_normal((clusters, 128))
    return split(normal(102_000, 128) + centres[rng.integers(clusters, size=102_000)])


def huge_outliers():
    points = normal(102_000, 128)
    points[::200] *= 1e6
    return split(points)


def mixed_scales():
    return split(normal(102_000, 128) * np.logspace(-6, 6, 128))


def all_tied(features):
    """Corners of a cube, seen from its centre: every row is equally far."""
    return np.sign(normal(50_000, features)), np.zeros((500, features), np.float32)


def fashion_mnist(queries=QUERIES, dtype=np.float32):
    def images(part):
        pixels = gzip.decompress(existing(FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
        return np.frombuffer(pixels, np.uint8, offset=16).reshape(-1, 784).astype(dtype)

    return images("train"), images("t10k")[:queries]


def words():
    return gzip.decompress(existing(SHARED / "words.txt.gz").read_bytes()).decode().split()


def name_trigrams():
    """TF-IDF of the letter triples of 200,000 made-up names, whose first words are often shared."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    rng, vocabulary = np.random.default_rng(0), np.random.default_rng(0).permutation(words())
    common, rare = (5000 ** rng.random(202_000)).astype(int), rng.choice(vocabulary, 202_000)
    names = [f"{first} {last}" for first, last in zip(vocabulary[common], rare, strict=True)]
    vectors = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3)).fit_transform(names)
    return vectors[QUERIES:], vectors[:QUERIES]


def photographs():
    return np.load(existing(SHARED / "wang1000.npz"))["images"]


@cache
def daisy():
    """1,000,000 DAISY descriptors of photographs, and queries from other photographs."""
    from skimage import color, feature

    shape = {"step": 1, "radius": 15, "rings": 2, "histograms": 6, "orientations": 8}
    rng = np.random.default_rng(0)
    points = np.concatenate(
        [feature.daisy(color.rgb2gray(image), **shape) for image in rng.permutation(photographs())],
        dtype=np.float32,
    ).reshape(-1, 104)
    return points[:1_000_000], rng.permutation(points[-100_000:])[:QUERIES]


@cache
def minilm():
    """Unit-length sentence embeddings of 66,000 English words."""
    stored = CACHE / "minilm.npy"
    if not stored.exists():
        CACHE.mkdir(exist_ok=True)
        np.save(stored, embed(np.random.default_rng(0).permutation(words())[:66_000].tolist()))
    return split(np.load(stored))


def embed(words):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    model = "Xenova/all-MiniLM-L6-v2"
    tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
    tokenizer.enable_padding()
    network = onnxruntime.InferenceSession(hf_hub_download(model, "onnx/model.onnx"))
    pooled = []
    for first in range(0, len(words), 256):
        batch = tokenizer.encode_batch(words[first : first + 256])
        ids = np.array([word.ids for word in batch])
        mask = np.array([word.attention_mask for word in batch])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        pooled.append((network.run(None, inputs)[0] * mask[..., None]).sum(axis=1))
    vectors = np.concatenate(pooled)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
