"""Hands leave-one-out predictions to scikit-learn's scorers, or to a function of the user's."""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._base.types import Floats

# Scores a fitted model on rows and their true targets, given any weights as a keyword.
Scorer: TypeAlias = Callable[..., Any]


class Predictions:
    """Stands in for a fitted model, whose answers for the training rows are known."""

    def __init__(self, model: Any, answers: Any, classes: Any, shares: Callable[[], Any]) -> None:
        self.__sklearn_tags__, self.classes_ = model.__sklearn_tags__, classes
        self._answers, self._shares = answers, shares

    def predict(self, x: Any) -> Any:
        """Return a prediction for each training row."""
        return self._answers

    def predict_proba(self, x: Any) -> Any:
        """Return their classes' shares."""
        if not len(self.classes_):
            raise ValueError("scoring needs probabilities, which a regressor does not give.")
        return self._shares()


def scorer_of(scoring: Any, own_names: tuple[str, ...]) -> tuple[str, Scorer] | None:
    """Return the name and the scorer, or None for the model's own score."""
    if scoring is None or (isinstance(scoring, str) and scoring.strip().lower() in own_names):
        return None
    if isinstance(scoring, str):
        from sklearn.metrics import get_scorer

        return scoring.strip().lower(), get_scorer(scoring.strip().lower())
    if not callable(scoring):
        raise TypeError(
            f"scoring is {scoring!r:.80}, but must be a name such as 'f1_macro', a scorer of "
            "scikit-learn's, or a function of the true and the predicted targets."
        )
    name, arguments = getattr(scoring, "__name__", "score"), inspect.signature(scoring).parameters
    required = [a for a in arguments.values() if a.default is a.empty and a.kind < a.VAR_POSITIONAL]
    if len(required) != 2:
        return name, scoring
    if name.endswith(("_error", "_loss", "_deviance")):
        raise ValueError(
            f"scoring is {name}, but a higher score must be better. Use a name such as "
            "'neg_mean_absolute_error', or make_scorer(..., greater_is_better=False)."
        )
    if name in ("roc_auc_score", "average_precision_score"):
        raise ValueError(
            f"{name} needs probabilities. Use scoring={name.removesuffix('_score')!r}."
        )
    return name, lambda model, x, y, **weights: scoring(y, model.predict(x), **weights)


def require_numbers(scores: Floats, ks: list[int], name: str) -> None:
    """Refuse scores that have no order."""
    if np.isnan(scores).any():
        raise ValueError(f"The {name} is NaN for k = {ks[np.isnan(scores).argmax()]}.")
