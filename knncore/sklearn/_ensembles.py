"""Bags of records as a step in a pipeline."""

from collections.abc import Hashable
from itertools import chain, compress
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base.types import Columns, Floats, Ids
from .._base.values import objects
from .._items.columns import Column, as_column, is_frame
from .._items.frames import as_list
from .._items.tables import Table, as_table
from .._items.targets import as_labels
from .._measures.parameters import labels
from ..ensembles import Space
from ..ensembles._records import split_records, with_names
from ..ensembles._space import DIGITS


class EnsembleEncoder(TransformerMixin, BaseEstimator):
    """Turns each bag of records into a unit vector, from its joint histogram.

    ``X`` is a sequence of bags, each a table or an array of any number of records. `fit` infers the
    space from the bags that it is given, so under cross-validation from the training fold alone.

    Parameters
    ----------
    space : knncore.ensembles.Space, optional
        Use this one, and infer none.
    columns, bins
        As for `knncore.ensembles.Space.infer`.
    supervised : bool, default False
        Choose the edges that best separate the bags' classes in ``y``.
    power : float, default 0.5
        As for `knncore.ensembles.Space.embed`.
    n_jobs : int, optional
        The number of threads. By default, as many as the environment allows.

    Attributes
    ----------
    space_ : knncore.ensembles.Space

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from knncore.sklearn import EnsembleEncoder, KNeighborsClassifier
    >>> bags = [{"amount": [5, 7, 6]}, {"amount": [90, 6]}, {"amount": [80, 95, 70, 5]}]
    >>> model = make_pipeline(EnsembleEncoder(bins=2), KNeighborsClassifier(1))
    >>> model.fit(bags, ["small", "mixed", "large"]).predict([{"amount": [4, 5]}]).tolist()
    ['small']
    """

    def __init__(
        self,
        space: Space | None = None,
        *,
        columns: Any = None,
        bins: int = 8,
        supervised: bool = False,
        power: float = 0.5,
        n_jobs: int | None = None,
    ) -> None:
        self.space = space
        self.columns = columns
        self.bins = bins
        self.supervised = supervised
        self.power = power
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> "EnsembleEncoder":
        """Infer the space from the records of all bags."""
        if not isinstance(space := self.space, Space | None):
            raise TypeError(f"space is {space!r:.80}, but must be a Space or None.")
        if space is None:
            records, owners, n_bags = _pooled(X, labels("columns", self.columns), self._chooses())
            if self.supervised and y is None:
                raise ValueError("supervised=True needs y, with a class for each bag.")
            classes = as_labels(y, n_bags)[owners] if self.supervised else None
            space = Space.infer(records, bins=self.bins, labels=classes)
        space.metric(self.power)
        self.space_ = space
        return self

    def transform(self, X: Any) -> Floats:
        """Return a row for each bag. That of an empty bag is zeros."""
        check_is_fitted(self)
        records, owners, n_bags = _pooled(X, tuple(self.space_.axes), self._chooses())
        threads = None if self.n_jobs in (None, -1) else int(effective_n_jobs(self.n_jobs))
        found = self.space_.encode(records, owners, order=np.arange(n_bags), threads=threads)
        return self.space_.embed(found, power=self.power, threads=threads)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return what each cell means. One that reads like an earlier one has its number added."""
        check_is_fitted(self)
        names: dict[Hashable, None] = {}
        for cell in range(self.space_.n_cells):
            name = self.space_.describe(cell, digits=DIGITS)
            names[f"{name} ({cell})" if name in names else name] = None
        return objects(names)

    def _chooses(self) -> bool:
        return self.columns is not None or self.space is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.allow_nan = False, True
        return tags


def _pooled(given: Any, names: Columns, is_chosen: bool) -> tuple[Table, Ids, int]:
    """Return the records of all bags, each one's bag, and the number of bags.

    Only if the user chose the `names` may they pick from the columns of an array.
    """
    if is_frame(given):
        raise TypeError(
            "X is one table, but must be a sequence with a table for each bag, such as "
            "[bag for _, bag in table.groupby('account')]."
        )
    bags = as_list("X", given)
    tables = {f"X[{place}]": split_records(f"X[{place}]", bag) for place, bag in enumerate(bags)}
    sizes = [len(table.columns[0]) if table.columns else 0 for table in tables.values()]
    tables = dict(compress(tables.items(), sizes))
    if names is None:  # A name that some bag's records lack is missing there.
        each = [table.names or range(len(table.columns)) for table in tables.values()]
        names = _all_names(each) or None
    parts = []
    for label, table in tables.items():
        if table.names is None and is_chosen and set(names or ()) <= set(range(len(table.columns))):
            table = with_names(table)
        parts.append(as_table(label, table, names, len(names or ())).columns)
    columns = list(map(_joined, zip(*parts, strict=True)))
    return Table(names, columns), np.arange(len(bags)).repeat(sizes), len(bags)


def _all_names(each: list[Any]) -> tuple[Hashable, ...]:
    """Return the first bag's names, and those that later bags add in any letter case."""
    names = list(each[0]) if each else []
    seen = {str(name).casefold() for name in names}
    for name in chain.from_iterable(own for own in each if not isinstance(own, range)):
        if str(name).casefold() not in seen:
            seen.add(str(name).casefold())
            names.append(name)
    return tuple(names)


def _joined(parts: tuple[Column, ...]) -> Column:
    arrays = [part.values() for part in parts]
    if len({array.dtype.kind for array in arrays}) == 1 and not any(map(np.ma.is_masked, arrays)):
        if (kind := arrays[0].dtype.kind) in "mM":  # In nanoseconds, far dates would wrap round.
            arrays = [array.astype(f"{kind}8[us]") for array in arrays]
        column = Column(np.concatenate(arrays))
    else:
        column = as_column([value for part in parts for value in part.to_list()])
    column.is_categorical = any(part.is_categorical for part in parts)
    return column
