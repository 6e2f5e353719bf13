"""How voters decide, and how a decision is shown and scored."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._base.arguments import choice
from .._base.types import Floats, Ids
from .._kernels.vote import vote, weighted_means
from .targets import TargetSet
from .voting import Voters

TIES = ("nearest", "lowest")


class Rules:
    """What classification and regression each have to say."""

    learns_labels: ClassVar[bool]

    def decide(
        self, target_set: TargetSet, target: int, values: NDArray[Any], weights: Floats
    ) -> Any:
        """Return one target's decision for each row of voters."""
        raise NotImplementedError

    def shown(self, target_set: TargetSet, decisions: NDArray[Any]) -> NDArray[Any]:
        """Return decisions, whose last axis is the targets, as the user gave such values."""
        raise NotImplementedError

    def comparable(self, target_set: TargetSet, columns: list[NDArray[Any]]) -> NDArray[Any]:
        """Return true targets in the form of decisions."""
        raise NotImplementedError

    def merits(self, decisions: NDArray[Any], truth: NDArray[Any], weights: Floats) -> Floats:
        """Return a value for each row, whose weighted mean is the score."""
        raise NotImplementedError

    def class_weights(self, target_set: TargetSet, strict: bool) -> list[Floats]:
        """Return, for each target, the weights by code; or none. `strict` refuses odd labels."""
        return []

    def decisions(self, target_set: TargetSet, voters: Voters) -> list[NDArray[Any]]:
        """Return one array, with a column for each target."""
        columns = [
            self.decide(target_set, target, voters.targets[..., target], voters.weights)
            for target in range(target_set.n_targets)
        ]
        return [np.column_stack(columns)]


@dataclass(frozen=True)
class Classification(Rules):
    """The class with the most weight wins."""

    learns_labels = True
    ties: str
    class_weight: Any

    def shares(self, target_set: TargetSet, voters: Voters) -> list[Floats]:
        """Return, for each target, each class's share of the vote."""
        each = [np.zeros((len(voters.ids), len(classes.labels))) for classes in target_set.classes]
        for target, out in enumerate(each):
            self.decide(target_set, target, voters.targets[..., target], voters.weights, out)
        return each

    def decide(
        self,
        target_set: TargetSet,
        target: int,
        values: Ids,
        weights: Floats,
        shares: Floats | None = None,
    ) -> Ids:
        places = target_set.classes[target].places
        to_nearest = choice("ties", self.ties, TIES) == "nearest"
        return vote(places.take(values), weights, len(places), to_nearest, shares)

    def shown(self, target_set: TargetSet, decisions: Ids) -> NDArray[Any]:
        each = [classes.labels[decisions[..., i]] for i, classes in enumerate(target_set.classes)]
        if len({labels.dtype.kind for labels in each}) > 1:
            each = [labels.astype(object) for labels in each]
        return each[0] if len(each) == 1 else np.stack(each, axis=-1)

    def comparable(self, target_set: TargetSet, columns: list[NDArray[Any]]) -> Ids:
        each = []
        for classes, truth in zip(target_set.classes, columns, strict=True):
            if classes.numbering.are_text == {not isinstance(truth[0], str)}:
                raise TypeError(
                    f"y has labels like {truth[0]!r:.80}, but the classes are "
                    f"{classes.labels!r:.80}."
                )
            each.append(classes.places_of(truth))
        return np.column_stack(each)

    def merits(self, decisions: Ids, truth: Ids, weights: Floats) -> Floats:
        return np.asarray((decisions == truth).all(axis=1), np.float64)

    def class_weights(self, target_set: TargetSet, strict: bool) -> list[Floats]:
        choice("ties", self.ties, TIES)
        given = self.class_weight
        if given is None:
            return []
        if isinstance(given, str):
            choice("class_weight", given, ("balanced",))
            return [classes.balancing_weights() for classes in target_set.classes]
        each = given if isinstance(given, list | tuple) else [given]
        if len(each) != target_set.n_targets or not all(hasattr(one, "items") for one in each):
            raise ValueError(
                f"class_weight is {given!r:.80}, but must be None, 'balanced', or a dict of labels "
                f"and weights for each target, of which there are {target_set.n_targets}."
            )
        return [
            classes.weights_from(dict(one.items()), strict)
            for classes, one in zip(target_set.classes, each, strict=True)
        ]


class Regression(Rules):
    """The prediction is the weighted mean."""

    learns_labels = False

    def decide(self, target_set: TargetSet, target: int, values: Floats, weights: Floats) -> Floats:
        return weighted_means(np.ascontiguousarray(values), weights)

    def shown(self, target_set: TargetSet, decisions: Floats) -> Floats:
        return decisions[..., 0] if target_set.n_targets == 1 else decisions

    def comparable(self, target_set: TargetSet, columns: list[Floats]) -> Floats:
        return np.column_stack(columns)

    def merits(self, decisions: Floats, truth: Floats, weights: Floats) -> Floats:
        merits, counted = np.zeros(len(truth)), weights > 0
        shares = weights[counted] / weights.sum()
        for predicted, true in zip(decisions[counted].T, truth[counted].T, strict=True):
            if true.min() == true.max():
                merits += np.array_equal(predicted, true)
                continue
            offsets = true - (true * shares).sum()
            unit = np.abs(offsets).max()  # Keeps the squares in range.
            variance = (np.square(offsets / unit) * shares).sum()
            merits[counted] += 1 - np.square((predicted - true) / unit) / variance
        return np.asarray(merits / truth.shape[1])


def per_target(each: list[NDArray[Any]], first_rows: bool = False) -> Any:
    """Return an array for each target as users get them: in a list only if there are several."""
    each = [some[0] for some in each] if first_rows else each
    return each[0] if len(each) == 1 else each
