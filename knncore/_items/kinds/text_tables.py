"""Tables in which some columns are compared as strings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.types import Stored
from ..._base.values import is_missing, objects
from ..numbering import Numbering
from ..ragged import Ragged
from ..tables import Table
from .kind import Kind, Request
from .strings import Strings
from .tables import Tables, by_column


@dataclass(frozen=True)
class TablesWithText(Tables):
    """A row is that of `Tables`, in 32-bit halves, followed by the code points of its texts.

    A text column's number is its length, or NaN if it is missing.
    """

    label = layout = "tables with text"
    dtypes = ("uint32",)
    folded: tuple[int, ...] = ()  # The places of the columns whose measures fold them.

    @classmethod
    def start(cls, name: str, data: Any, request: Request) -> tuple[Kind, Stored]:
        kind, table = Tables.survey(name, data, request.params)
        folded = _folded(request.params, kind)
        return cls(kind.roles, kind.columns, kind.codes, folded).admit(name, table)[:2]

    def suits(self, params: Mapping[str, Any]) -> bool:
        places = by_column("text", params["text"], self.columns, len(self.roles))
        alike = sorted(places) == self._places and self.folded == _folded(params, self)
        return alike and super().suits(params)

    def is_sound(self, rows: Stored) -> bool:
        head = 2 * len(self.roles)
        if (rows.lengths < head).any():
            return False
        lengths = np.nan_to_num(self.numbers(rows)[:, self._places])
        if not ((lengths >= 0) & (lengths % 1 == 0) & (lengths < 2**53)).all():
            return False
        return (
            bool((head + lengths.sum(axis=1) == rows.lengths).all())
            and all(map(Strings().is_sound, self._texts(rows)))
            and super().is_sound(self.numbers(rows))
        )

    def empty(self) -> Stored:
        return Ragged.of_lengths(np.empty(0, np.uint32), [])

    def restore(self, rows: Stored) -> Any:
        columns = super().restore(self.numbers(rows))
        for place, texts in zip(self._places, self._texts(rows), strict=True):
            name, values = list(columns)[place], objects(Strings().restore(texts))
            values[np.isnan(columns[name])] = None
            columns[name] = values
        return columns

    def numbers(self, rows: Stored) -> Any:
        heads = rows.pieces(rows.offsets[:-1], np.full(len(rows), 2 * len(self.roles)))
        return heads.values.view(np.float64).reshape(len(rows), len(self.roles))

    def state(self) -> dict[str, Any]:
        return super().state() | {"folded": self.folded}

    @property
    def _places(self) -> list[int]:
        return [place for place, role in enumerate(self.roles) if role == "text"]

    def _texts(self, rows: Ragged) -> list[Ragged]:
        lengths = np.nan_to_num(self.numbers(rows)[:, self._places]).astype(np.int64)
        starts = rows.offsets[:-1, None] + 2 * len(self.roles) + lengths.cumsum(axis=1) - lengths
        return list(map(rows.pieces, starts.T.copy(), lengths.T))

    def _encode(
        self, name: str, table: Table, learns: bool
    ) -> tuple[Stored, tuple[Numbering, ...]]:
        (numbers, codes), texts = super()._encode(name, table, learns), []
        for place in self._places:
            values = table.columns[place].to_list()
            missing = [type(value) is not str and is_missing(value) for value in values]
            values = ["" if lacks else value for value, lacks in zip(values, missing, strict=True)]
            texts.append(Strings(place in self.folded).read(table.label(name, place), values)[0])
            numbers[:, place] = np.where(missing, np.nan, texts[-1].lengths)
        n_rows, width = numbers.shape
        heads = Ragged.of_lengths(numbers.view(np.uint32).ravel(), np.full(n_rows, 2 * width))
        in_turn = np.arange((1 + len(texts)) * n_rows).reshape(1 + len(texts), n_rows).T.ravel()
        parts = Ragged.joined([heads, *texts]).take(in_turn)
        return Ragged(parts.values, parts.offsets[:: 1 + len(texts)].copy()), codes


def _folded(params: Mapping[str, Any], kind: Tables) -> tuple[int, ...]:
    metrics = by_column("text", params["text"], kind.columns, len(kind.roles))
    return tuple(place for place in sorted(metrics) if metrics[place].params.get("fold"))
