"""Groups a tree's points by their drift, so that a few far rows do not blur all the others."""

import numpy as np
from numpy.typing import NDArray

from ..._base.types import Floats, Ids

_ALIKE = 4096  # A group's greatest drift is at most this many times a small one of it.
_SAMPLE = 128


def groups_by_drift(drifts: Floats, distorted: NDArray[np.bool_], most: int) -> list[Ids]:
    """Return up to `most` groups of positions."""
    keys, rest = np.where(distorted, np.inf, drifts), np.arange(len(drifts))
    groups: list[Ids] = []
    while len(groups) < most - 1:
        sample = np.sort(keys[:: len(keys) // _SAMPLE + 1])
        sample = sample[(sample > 0) & (sample < np.inf)]
        is_low = keys <= (_ALIKE * sample[len(sample) // 10] if len(sample) else 0)
        if is_low.all() or not is_low.any():
            break
        groups.append(rest[is_low])
        keys, rest = keys[~is_low], rest[~is_low]
    return [*groups, rest]
