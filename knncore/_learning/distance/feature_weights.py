"""How much each column counts in a learned distance."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ..._base.public import public
from ..._base.text import table
from ..._base.types import Floats

_SHOWN = 30


@public
class FeatureWeights(dict[Hashable, float]):
    """A dict from each column's name, or its position, to its share of the learned distance.

    A share is how far a usual difference in that column moves a row. They add up to 1. It prints
    with the largest first, and ``np.asarray`` gives the shares in the columns' order.

    Examples
    --------
    >>> print(knncore.FeatureWeights({"age": 0.25, "salary": 0.75}))
      feature  weight
       salary   75.0%
          age   25.0%
    """

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(list(self.values()), dtype)

    def __str__(self) -> str:
        names = sorted(self, key=lambda name: -self[name])
        text = table(
            ("feature", "weight"), [(name, f"{self[name]:.1%}") for name in names[:_SHOWN]]
        )
        return text + f"\n  ... and {len(names) - _SHOWN:,} more" * (len(names) > _SHOWN)
