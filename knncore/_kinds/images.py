"""Images of one shape."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import require_memory
from .._frames import as_list
from .._numbers import as_numbers, storage_type, stretches
from .._types import Stored
from .kind import Kind, Request


@dataclass(frozen=True)
class Images(Kind):
    """Stored flat, without the pixels that a mask leaves out, and with unsigned ones scaled."""

    label = "images"
    dtypes = ("float64", "float32", "uint8")
    shape: tuple[int, ...]
    scaled: bool  # Whether the first were unsigned.
    kept: tuple[int, ...] | None = None  # The flat places of the values that count.

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        images = _stacked(name, data)
        shape, mask = images.shape[1:], request.params["mask"]
        if len(shape) not in (2, 3) or 0 in shape:
            raise ValueError(
                f"{name} has shape {images.shape}, but must be (n_images, height, width) or "
                "(n_images, height, width, n_channels)."
            )
        kept = None
        if mask is not None:
            if mask.shape not in (shape, shape[:2]):
                raise ValueError(f"mask has shape {mask.shape}, but the images have {shape}.")
            kept = tuple(np.flatnonzero(mask.repeat(math.prod(shape) // mask.size)).tolist())
        kind = cls(shape, images.dtype.kind == "u", kept)
        return kind, kind._flat(name, images)

    @property
    def n_features(self) -> int:
        return math.prod(self.shape) if self.kept is None else len(self.kept)

    def read(self, name: str, data: Any) -> tuple[Stored, bool]:
        images = _stacked(name, data)
        single = images.shape == self.shape
        if single or images.shape == (0,):
            images = images.reshape(-1, *self.shape)
        if images.shape[1:] != self.shape:
            raise ValueError(
                f"{name} has shape {images.shape}, but each image must have the shape "
                f"{self.shape} to match the data. Resize or crop them."
            )
        if self.scaled and images.dtype.kind == "i" and images.max(initial=0) > 1:
            raise TypeError(
                f"{name} has signed integer pixels, which are taken as they are, but the data's "
                "were unsigned and scaled to [0, 1]. Convert them to the data's type."
            )
        return self._flat(name, images), single

    def suits(self, params: Any) -> bool:
        return self.kept is None or 0 <= min(self.kept) <= max(self.kept) < math.prod(self.shape)

    def empty(self) -> Stored:
        return np.empty((0, self.n_features))

    def restore(self, rows: Stored) -> Any:
        images = np.zeros((len(rows), math.prod(self.shape)), np.result_type(rows, np.float32))
        images[:, self._places] = rows
        return images.reshape(-1, *self.shape)

    @cached_property
    def _places(self) -> Any:
        return slice(None) if self.kept is None else np.array(self.kept)

    def _flat(self, name: str, images: NDArray[Any]) -> Stored:
        dtype = np.dtype(np.float64 if images.dtype.kind == "u" else storage_type(images.dtype))
        size = len(images) * self.n_features * dtype.itemsize
        require_memory(f"A copy of {name}", size, "Use the base measure on flat uint8 rows.")
        rows = np.empty((len(images), self.n_features), dtype)
        for some in stretches(images):
            rows[some] = images[some].reshape(-1, math.prod(self.shape))[:, self._places]
        return _scaled(rows, images.dtype)


def _scaled(pixels: NDArray[Any], given: np.dtype[Any]) -> NDArray[Any]:
    if given.kind == "u":
        pixels /= np.iinfo(given).max
    return pixels


def _stacked(name: str, data: Any) -> NDArray[Any]:
    if hasattr(data, "__array_interface__") and getattr(data, "dtype", None) != np.dtype(object):
        return as_numbers(name, data)
    items = [as_numbers(f"{name}[{i}]", item) for i, item in enumerate(as_list(name, data))]
    for place, item in enumerate(items):
        if item.shape != items[0].shape:
            raise ValueError(
                f"{name}[{place}] has shape {item.shape}, but {name}[0] has {items[0].shape}. "
                "Resize or crop the images to one shape."
            )
    # A common type would put 8-bit pixels on another's scale.
    if len({item.dtype for item in items}) > 1:
        items = [_scaled(item.astype(np.float64), item.dtype) for item in items]
    return np.array(items)
