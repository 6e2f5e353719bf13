"""Images of one shape."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.arguments import require_memory
from ..._base.cached import cached
from ..._base.types import Stored
from ..._base.values import unwrapped
from ..frames import as_list
from ..numbers import as_numbers, slices_of, storage_type
from .kind import DENSE_TYPES, Kind, Request


@dataclass(frozen=True)
class Images(Kind):
    """Stored flat, without the pixels that a mask leaves out, and with unsigned ones scaled."""

    label = "images"
    dtypes = DENSE_TYPES
    shape: tuple[int, ...]
    scale: str | None  # Of the first, as `_scale_of` tells it.
    kept: bytes | None = None  # A bit for each value that counts.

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
            kept = np.packbits(mask.repeat(math.prod(shape) // mask.size)).tobytes()
        kind = cls(shape, _scale_of(images), kept)
        return kind, kind._flat(name, images)

    @cached
    def n_features(self) -> int:
        return math.prod(self.shape) if self.kept is None else len(self._places)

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
        _require_one_scale(name, {self.scale, _scale_of(images)})
        return self._flat(name, images), single

    def suits(self, params: Any) -> bool:
        if len(self.shape) not in (2, 3) or not all(type(n) is int and n > 0 for n in self.shape):
            return False
        size = math.prod(self.shape)
        return self.kept is None or (
            len(self.kept) == (size + 7) // 8 and self._places.max() < size
        )

    def empty(self) -> Stored:
        return np.empty((0, self.n_features))

    def restore(self, rows: Stored) -> Any:
        images = np.zeros((len(rows), math.prod(self.shape)), np.result_type(rows, np.float32))
        images[:, self._places] = rows
        return images.reshape(-1, *self.shape)

    @cached
    def _places(self) -> Any:
        return (
            slice(None)
            if self.kept is None
            else np.unpackbits(np.frombuffer(self.kept, np.uint8)).nonzero()[0]
        )

    def _flat(self, name: str, images: NDArray[Any]) -> Stored:
        dtype = np.dtype(np.float64 if images.dtype.kind == "u" else storage_type(images.dtype))
        size = len(images) * self.n_features * dtype.itemsize
        require_memory(f"A copy of {name}", size, "Use the base measure on flat uint8 rows.")
        rows = np.empty((len(images), self.n_features), dtype)
        for some in slices_of(images):
            rows[some] = images[some].reshape(-1, math.prod(self.shape))[:, self._places]
        return _scaled(rows, images.dtype)


def _scale_of(images: NDArray[Any]) -> str | None:
    """Return "unsigned" for pixels that get scaled, and "raw" for others that plainly are not."""
    if images.dtype.kind == "u":
        return "unsigned"
    return "raw" if images.max(initial=0) > (1 if images.dtype.kind == "i" else 2) else None


def _require_one_scale(name: str, scales: set[str | None]) -> None:
    if scales >= {"raw", "unsigned"}:
        raise TypeError(
            f"{name} would compare unsigned pixels, which are scaled to [0, 1], with signed or "
            "float ones far above 1, which are not. Give all images one type."
        )


def _scaled(pixels: NDArray[Any], given: np.dtype[Any]) -> NDArray[Any]:
    if given.kind == "u":
        pixels /= np.iinfo(given).max
    return pixels


def _stacked(name: str, data: Any) -> NDArray[Any]:
    data = unwrapped(data)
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
        _require_one_scale(name, set(map(_scale_of, items)))
        items = [_scaled(item.astype(np.float64), item.dtype) for item in items]
    return np.array(items)
