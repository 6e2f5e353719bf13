"""The vote of one process, with neighbours and targets that come from all ranks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Ids, Neighbors, Report, Stored
from .._items.kinds.kind import Kind
from .._learning.voting import Voting
from .._search.searcher import Queries, Searcher
from ._router import Router
from ._shard import by_rank


@dataclass(frozen=True)
class VotingAcrossRanks(Voting):
    """Every method is collective. Ids count through the ranks, and each holds its rows' targets."""

    router: Router
    kind: Kind  # Of this rank's queries.

    def batches(
        self, rows: Stored, k: int, width: int, report: Report
    ) -> Iterator[tuple[Ids, Report]]:
        """Cut the queries into as many batches as any rank needs."""
        # All ranks may want the targets of the same one.
        step = self.router.most_sent(rows, max(k * self.target_set.n_targets, width))
        return ((np.r_[some], None) for some in self.router.slices(len(rows), step, report))

    def _search(self, searcher: Searcher, queries: Queries, k: int, report: Report) -> Neighbors:
        router = self.router.through(searcher)
        found = Neighbors(np.empty((queries.size, k)), np.empty((queries.size, k), np.int64))
        router.nearest(router.request(self.kind, queries), found, self.threads or 1)
        return found

    def _look_up(self, ids: Ids) -> tuple[NDArray[Any], Floats | None]:
        group, table = self.router.shard.group, self.target_set.table
        flat = np.maximum(ids.ravel(), 0)  # Padding takes any row's.
        each = by_rank(np.searchsorted(self.router.shard.ends, flat, "right"), group.size)
        look_up_here = super()._look_up
        wanted = group.exchange([flat[places] if len(places) else None for places in each])
        replies = group.exchange([None if some is None else look_up_here(some) for some in wanted])
        targets = np.empty((len(flat), self.target_set.n_targets), table.targets.dtype)
        priors = np.empty(len(flat)) if self._has_priors else None
        for places, reply in zip(each, replies, strict=True):
            if reply is not None:
                targets[places] = reply[0]
                if priors is not None:
                    priors[places] = reply[1]
        targets = targets.reshape(*ids.shape, targets.shape[1])
        return targets, None if priors is None else priors.reshape(ids.shape)

    def _is_true_anywhere(self, here: bool) -> bool:
        return bool(self.router.shard.group.most(here))
