"""Parameters that scikit-learn's tools can read and set, without importing it."""

import inspect
from typing import Any, TypeVar

from .._measures.metric import as_metric, with_params

Self = TypeVar("Self", bound="Settable")


class Settable:
    """For classes that keep each argument of their constructor under its name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name. `deep` is there for scikit-learn."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self: Self, **params: Any) -> Self:
        """Change some of the constructor's arguments. ``metric__p`` is the measure's `p`."""
        known = self.get_params()
        inner = [name for name in params if name.startswith("metric__") and "metric" in known]
        if changes := {name.removeprefix("metric__"): params.pop(name) for name in inner}:
            params["metric"] = with_params(as_metric((known | params)["metric"]), **changes)
        if unknown := [name for name in params if name not in known]:
            raise ValueError(
                f"{type(self).__name__} has no parameter {unknown[0]!r:.80}. "
                f"It takes {', '.join(known)}."
            )
        vars(self).update(vars(type(self)(**known | params)))
        return self

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.get_params().items())
        return f"{type(self).__name__}({', '.join(given)})"
