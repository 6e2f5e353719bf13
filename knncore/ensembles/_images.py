"""Treats each image as the ensemble of its pixels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import checked_threads, choice, require_memory
from .._base.progress import with_progress
from .._base.types import Floats, Progress, Report
from .._base.values import offers, unwrapped
from .._items.frames import as_list
from .._items.numbers import as_numbers
from .._kernels.histograms.pixels import FEATURES, REACH, describe
from ._axes import Circular, Edges, Regular
from ._joined import Joined
from ._space import Space

_PIXELS_PER_STRIP = 1 << 15
_PIXELS_PER_BATCH = 1 << 19
_CELLS_PER_BATCH = 1 << 21

Strip = tuple[Floats, int, int, int]


def image_space(*, texture: bool = False) -> Space:
    """Return the space that `embed_images` uses by default, to describe its cells or to vary it.

    Examples
    --------
    >>> list(ensembles.image_space().axes)
    ['hue', 'saturation', 'value', 'gradient', 'y']
    """
    colours = Space(
        {
            "hue": Circular(12, 0, 360, spread=0.5),
            "saturation": Regular(3, 0, 1, spread=0.5),
            "value": Regular(3, 0, 1, spread=0.5),
            "gradient": Edges([0, 3, 8, 20, np.inf], spread=0.5),
            "y": Regular(3, 0, 1, spread=0.5),
        }
    )
    if not texture:
        return colours
    colour_contrast = Edges([0, 1, 2, 4, 8, 16, np.inf])
    axes = {
        "fine pattern": Regular(256, 0, 256),
        "coarse pattern": Regular(256, 0, 256),
        "ternary pattern": Regular(81, 0, 81),
        "contrast": Edges([0, 2, 4, 8, 16, 32, np.inf]),
        "red-green contrast": colour_contrast,
        "blue-yellow contrast": colour_contrast,
        "red-green": Edges([-40, -20, -6, 6, 20, 50, 60], outside="clip"),
        "blue-yellow": Edges([-80, -60, -30, -10, 5, 25, 45], outside="clip"),
        "value": Regular(4, 0, 1),
        "radius": Edges([0.1, 0.28, 0.45, 0.6], outside="clip"),
        "y": Regular(3, 0, 1),
    }
    joint = [
        ("ternary pattern", "contrast"),
        ("ternary pattern", "red-green contrast"),
        ("fine pattern", "blue-yellow contrast"),
        ("coarse pattern", "radius"),
        ("red-green", "blue-yellow", "value", "radius"),
        ("red-green contrast", "blue-yellow contrast", "value", "y"),
    ]
    others = [Space({name: axes[name] for name in names}) for names in joint]
    return Joined([colours, *others], [1, 2, 1, 1, 1, 1, 1])


def embed_images(
    images: Any,
    *,
    space: Space | None = None,
    texture: bool = False,
    power: float = 0.5,
    threads: int | None = None,
    progress: Progress = False,
) -> Floats:
    """Return a unit vector for each image, from the joint histogram of its pixels' features.

    Parameters
    ----------
    images : sequence of arrays of shape (height, width, 3), of any sizes; or one such array
        Red, green and blue: integers from 0 to 255, uint16, or floats from 0 to 1. In a list, an
        array of shape (height, width) is a grey image.
    space : Space, default `image_space`
        Its axes are named from "hue" (0 to 360), "saturation" and "value" (0 to 1), "gradient"
        (grey levels of 255 for each pixel), its "direction" (0 to 180), and "x" and "y" (0 to 1).
        docs/ensemble-details.md lists more.
    texture : bool, default False
        Join six histograms, mostly of local patterns and contrasts, to the default space.
    power, threads, progress
        As for `Space.embed`.

    Returns
    -------
    ndarray of float64, shape (n_images, space.n_cells), or (space.n_cells,) for one image

    Examples
    --------
    >>> red, big_red, blue = np.zeros((3, 3, 3)), np.zeros((6, 9, 3)), np.zeros((3, 3, 3))
    >>> red[..., 0] = big_red[..., 0] = blue[..., 2] = 1
    >>> vectors = ensembles.embed_images([red, big_red, blue])
    >>> knncore.search(vectors[1:], vectors[0], k=2).ids
    array([0, 1])
    """
    if texture and space is not None:
        raise TypeError("Pass space or texture, but not both. Vary image_space(texture=True).")
    threads = checked_threads(threads)
    space = image_space(texture=texture) if space is None else space
    if not isinstance(space, Space):
        raise TypeError(f"space is {space!r:.80}, but must be a Space.")
    space.metric(power)
    features = [choice("The name of an axis", name, FEATURES) for name in space.axes]
    images = unwrapped(images)
    single = hasattr(images, "__array_interface__") and np.ndim(images) in (2, 3)
    listed = [images] if single else as_list("images", images)
    require_memory("The vectors", 8 * len(listed) * space.n_cells, "Use fewer bins, or batches.")
    vectors = np.zeros((len(listed), space.n_cells))

    def work(report: Report) -> None:
        for owners, strips in _batches(listed, _CELLS_PER_BATCH // space.n_cells):
            sizes = [(bottom - top) * pixels.shape[1] for pixels, top, bottom, _ in strips]
            records = dict(zip(space.axes, describe(strips, features, threads), strict=True))
            found = space.encode(records, np.repeat(owners, sizes), threads=threads)
            vectors[owners[0] : owners[-1] + 1] += found.counts
            if report:
                report(owners[-1] / len(listed))

    with_progress(progress, len(listed), "image", work)
    step = _CELLS_PER_BATCH // space.n_cells + 1
    for first in range(0, len(vectors), step):
        some = vectors[first : first + step]
        some[:] = space.embed(some, power=power, threads=threads)
    return vectors[0] if single else vectors


def _batches(images: Sequence[Any], most_images: int) -> Iterator[tuple[list[int], list[Strip]]]:
    """Cut the images into strips, so that the features of only a few are ever held."""
    owners: list[int] = []
    strips: list[Strip] = []
    n_pixels = 0
    for number, given in enumerate(images):
        image, brightest = _checked(f"images[{number}]", given)
        height, step = len(image), _PIXELS_PER_STRIP // image.shape[1] + 1
        for top in range(0, height, step):
            bottom = min(top + step, height)
            pixels = image[max(top - REACH, 0) : bottom + REACH].astype(np.float64, order="C")
            if brightest != 255:
                pixels = _as_levels(pixels * 255 / brightest)
            owners.append(number)
            strips.append((pixels, top, bottom, height))
            n_pixels += pixels.size // 3
            if n_pixels > _PIXELS_PER_BATCH or number - owners[0] >= most_images:
                yield owners, strips
                owners, strips, n_pixels = [], [], 0
    if owners:
        yield owners, strips


def _as_levels(pixels: Floats) -> Floats:
    """Undo the rounding of 8-bit levels divided by 255, which could cross a bin's edge."""
    whole = pixels.round()
    return np.where(np.abs(pixels - whole) < 1e-4, whole, pixels)


def _checked(name: str, given: Any) -> tuple[NDArray[Any], int]:
    """Return the pixels, and the value of a full channel."""
    if offers(given, "getbands") and given.mode not in ("RGB", "L", "1"):
        raise ValueError(f"{name} has the mode {given.mode!r:.80}. Use its .convert('RGB').")
    image = as_numbers(name, given)
    if image.ndim == 2 or image.shape[2:] == (1,):
        image = np.broadcast_to(np.atleast_3d(image), (*image.shape[:2], 3))
    if image.shape[2:] != (3,) or image.size == 0:
        raise ValueError(
            f"{name} has shape {image.shape}, but must be (height, width, 3), with no alpha "
            "channel and the colours last. Pass a stack of grey images as a list."
        )
    brightest = 1 if image.dtype.kind in "fb" else 65535 if image.dtype.str[1:] == "u2" else 255
    if image.dtype != np.uint8 and not 0 <= image.min() <= image.max() <= brightest:
        raise ValueError(
            f"{name} has values from {image.min()} to {image.max()}, but {image.dtype} pixels must "
            f"lie between 0 and {brightest}. Rescale them, or convert them to uint8."
        )
    return image, brightest
