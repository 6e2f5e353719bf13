"""An index that is kept: its public face, which checks arguments and hands the work on."""

import os
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.arguments import checked_threads, choice
from .._base.public import public
from .._base.types import Ids, Progress, RowsLike
from .._base.values import objects, unwrapped
from .._items.ids import as_ids, checked_ids, shaped_ids
from .._items.keys import KeyTable, as_keys
from .._items.storage_types import checked_dtype, name_of
from .._measures.metric import Metric, MetricLike
from .._search.filters import wanted_ids
from .additions import Names
from .filter import Filter, new_filter
from .pickled import state_of, store_from
from .queries import Querying
from .store import Settings, Store

_BYTES_PER_LABEL = 80  # In a list and a dict, beside the label itself.


@public
class Index(Querying):
    """Rows made ready for exact nearest-neighbour queries, updates and storage.

    Any number of threads may use it at once. A query sees all of an update, or none of it.

    Parameters
    ----------
    data : array-like of shape (n_rows, n_features)
        Or the items that `metric` takes, such as strings or a table. May have no rows, as
        ``np.empty((0, n_features))`` or ``[]``.
    metric : str, Metric or callable, default "euclidean"
        What it learns, it learns from `data`, once.
    algorithm : {"auto", "scan", "screen", "kdtree", "inverted", "vptree"}, default "auto"
        Changes the speed and never the answer. "scan" measures every pair; "screen" rules out
        most rows from integer codes; "kdtree" suits rows of few dimensions; "inverted" suits sparse
        rows under cosine, angular or inner_product, and strings under an edit distance or Jaro's;
        "vptree" suits a function that is declared a metric.
    ids : array-like of int, shape (n_rows,), default 0, 1, 2...
        Distinct and not negative.
    copy : bool, default True
        If False, a C-contiguous float64, float32 or uint8 array is read where it is, and must not
        change while the index is in use. So is one of another type, if `dtype` names that.
    dtype : {"float64", "float32", "float16", "bfloat16", "int8", "uint8"}, optional
        Round the rows to this type, added ones too. Distances are exact on what is stored. By
        default every value is kept, in the narrowest of these that the rows' own type fits.
    keys : array-like of str or int, shape (n_rows,), optional
        A distinct name for each row, such as a string or a 64-bit hash.
    groups : array-like of shape (n_rows,), optional
        A label for each row, such as its document, tenant or patient.
    upkeep : {"auto", "manual"}, default "auto"
        Under "manual" no query or update rebuilds anything, and `optimize` does.
    threads : int, optional
        For building. By default, as many as the environment allows.
    progress : bool or callable, default False
        True draws a bar. A callable gets ``(done, total)`` in rows.

    Examples
    --------
    >>> index = knncore.Index([[0, 0], [3, 4], [6, 8]], ids=[10, 20, 30])
    >>> index.query([3, 3], k=2).ids
    array([20, 10])
    """

    def __init__(
        self,
        data: RowsLike,
        metric: MetricLike = "euclidean",
        *,
        algorithm: str = "auto",
        ids: ArrayLike | None = None,
        copy: bool = True,
        dtype: Any = None,
        keys: Any = None,
        groups: Any = None,
        upkeep: str = "auto",
        threads: int | None = None,
        progress: Progress = False,
    ) -> None:
        threads = checked_threads(threads)
        names = Names(ids, keys, groups)
        settings = Settings(checked_dtype(dtype), _is_manual(upkeep))
        self._store = Store.of(
            "data", data, metric, algorithm, threads, names, copy, progress, settings
        )

    @property
    def metric(self) -> Metric:
        """The measure that orders the neighbours, with all that it has learned."""
        return self._store.latest.measure.metric

    @property
    def algorithm(self) -> str:
        """The algorithm that was asked for, or what "auto" chooses for the rows as they are now."""
        planner = self._store.planner
        if planner.asked != "auto":
            return planner.asked
        if not self._store.settings.is_manual:
            self._store.build(None)
        segments = self._store.latest.segments
        return segments[0].algorithm.name if segments else "scan"

    @property
    def ids(self) -> Ids:
        """The ids of all rows, ascending."""
        return self._store.read().ids()

    @property
    def dtype(self) -> str:
        """The name of the type that the values are stored in."""
        fixed = self._store.settings.dtype
        return name_of(self._store.latest.dtype if fixed is None else fixed)

    @property
    def nbytes(self) -> int:
        """The memory that it holds, counting a mapped file and rows that it has not copied."""
        snapshot = self._store.read()
        labels = snapshot.labels.values_of(range(snapshot.labels.size))
        size = sum(map(sys.getsizeof, labels)) + _BYTES_PER_LABEL * len(labels)
        return size + sum(segment.nbytes for segment in snapshot.segments)

    def __contains__(self, id: object) -> bool:
        id = unwrapped(id)
        if isinstance(id, bool) or not isinstance(id, int | np.integer):
            raise TypeError(f"`in` asks about an id, but got {id!r:.80}. For keys, use has_keys.")
        return 0 <= int(id) < 2**63 and bool(self._store.read().has_ids(np.array([int(id)]))[0])

    def __len__(self) -> int:
        return self._store.latest.size

    def __repr__(self) -> str:
        kind = self._store.latest.measure.kind
        items = f"rows x {kind.n_features}" if kind.n_features else kind.label
        return (
            f"<knncore.Index of {len(self):,} {items}, "
            f"metric={self.metric!r}, algorithm={self._store.planner.asked!r}>"
        )

    def rows(self, ids: ArrayLike) -> Any:
        """Return a copy of the rows that have these ids; for a single id, the one item.

        They come in a form that `add` and `query` take: a matrix, a list, or a dict of columns.
        float16, bfloat16 and int8 come as float32.

        Examples
        --------
        >>> knncore.Index([[1.0, 2.0], [3.0, 4.0]], ids=[7, 5]).rows([5])
        array([[3., 4.]])
        """
        snapshot, ids = self._store.read(), unwrapped(ids)
        rows = snapshot.measure.kind.restore(snapshot.rows(wanted_ids("ids", ids, snapshot.size)))
        return snapshot.measure.kind.only(rows) if isinstance(ids, int | np.integer) else rows

    def has_keys(self, keys: Any) -> Any:
        """Return whether a row has each of these keys, in their shape.

        Examples
        --------
        >>> knncore.Index([[0], [1]], keys=["a", "b"]).has_keys(["b", "z"])
        array([ True, False])
        """
        wanted, shape = as_keys(keys)
        found = (self._store.read().ids_of(wanted) >= 0).reshape(shape)
        return found if shape else bool(found)

    def ids_of(self, keys: Any) -> Any:
        """Return the id of each of these keys, in their shape. An unknown key is an error.

        Examples
        --------
        >>> knncore.Index([[0], [1]], keys=["a", "b"]).ids_of(["b", "a"])
        array([1, 0])
        """
        snapshot, (wanted, shape) = self._store.read(), as_keys(keys)
        snapshot.require("keys")
        ids = snapshot.ids_of(wanted)
        for key in KeyTable(wanted).at(np.flatnonzero(ids < 0)[:1]):
            raise ValueError(f"keys has {key!r:.80}, which is not a key in the index.")
        return ids.reshape(shape)[()]

    def keys_of(self, ids: ArrayLike) -> Any:
        """Return the key of each of these ids, as objects in their shape. The id -1 gives None.

        Examples
        --------
        >>> index = knncore.Index([[0], [1]], keys=["a", "b"])
        >>> index.keys_of(index.query([1], k=3, pad=True).ids).tolist()
        ['b', 'a', None]
        """
        snapshot, wanted = self._store.read(), shaped_ids(ids)
        snapshot.require("keys")
        keys = np.empty(wanted.shape, object)
        keys[wanted >= 0] = snapshot.keys_of(wanted[wanted >= 0])
        return keys[()]

    def groups_of(self, ids: ArrayLike) -> Any:
        """Return the group of each of these ids, as objects in their shape. The id -1 gives None.

        Examples
        --------
        >>> knncore.Index([[0], [1]], groups=["red", "blue"]).groups_of([1, -1]).tolist()
        ['blue', None]
        """
        snapshot, wanted = self._store.read(), shaped_ids(ids)
        snapshot.require("groups")
        codes, groups = snapshot.groups_of(wanted[wanted >= 0]), np.empty(wanted.shape, object)
        groups[wanted >= 0] = objects(snapshot.labels.values_of(codes.tolist()))
        return groups[()]

    def filter(
        self,
        ids: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        groups: Any = None,
        invert: bool = False,
    ) -> Filter:
        """Return a filter for `allow` and `exclude`, from one of `ids`, `mask` and `groups`.

        Parameters
        ----------
        ids : collection of ids, optional
            Rows that have these ids, now or later.
        mask : array-like of bool, shape (n_rows,), optional
            Stands for the ids ``index.ids[mask]``.
        groups : a label or a collection of labels, optional
            Rows that are in these groups, now or later.
        invert : bool, default False
            Choose all other rows instead.

        Examples
        --------
        >>> index = knncore.Index([[0], [1], [2]])
        >>> index.query([0], k=1, allow=index.filter(mask=index.ids > 0)).ids
        array([1])
        """
        return new_filter(self._store, ids, mask, groups, bool(invert))

    def add(
        self,
        rows: RowsLike,
        ids: ArrayLike | None = None,
        *,
        keys: Any = None,
        groups: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Ids:
        """Add a copy of `rows`. If the call fails, nothing has changed.

        Parameters
        ----------
        rows : array-like of shape (n_rows, n_features), or (n_features,) for one row
            Of any real type; storage widens if their values need it, unless `dtype` was given.
        ids : array-like of int, shape (n_rows,), optional
            Ids that the index does not have now. By default they count up from above the highest
            that it has ever had.
        keys, groups : array-like of shape (n_rows,), optional
            Just if the index's rows have them, or it is empty. One label may stand for all rows.
        threads, progress
            As for `Index`.

        Returns
        -------
        ndarray of int64, shape (n_rows,)
            The new rows' ids.

        Examples
        --------
        >>> index = knncore.Index(np.empty((0, 2)))
        >>> index.add([[0, 0], [3, 4]])
        array([0, 1])
        """
        names, threads = Names(ids, keys, groups), checked_threads(threads)
        return self._store.add("rows", rows, names, threads, progress=progress)

    def upsert(
        self,
        rows: RowsLike,
        ids: ArrayLike | None = None,
        *,
        keys: Any = None,
        groups: Any = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> Ids:
        """Replace the rows that have these ids or keys, and add the others, in one step.

        The arguments and the result are those of `add`. A row that is replaced keeps its id and its
        key, and its group unless `groups` is given.

        Examples
        --------
        >>> index = knncore.Index([[0], [1]], keys=["a", "b"])
        >>> index.upsert([[7], [8]], keys=["b", "c"]), index.rows(1)
        (array([1, 2]), array([7.]))
        """
        names, threads = Names(ids, keys, groups), checked_threads(threads)
        return self._store.add("rows", rows, names, threads, may_replace=True, progress=progress)

    def remove(self, ids: ArrayLike, *, missing: str = "error", threads: int | None = None) -> None:
        """Remove the rows that have these ids. The others keep theirs.

        An id that is unknown or given twice is an error, and then nothing has changed. With
        ``missing="ignore"`` neither is, and nor is the -1 that pads a result.

        Examples
        --------
        >>> index = knncore.Index([[0], [10], [20]])
        >>> index.remove([0])
        >>> index.query([20], k=1).ids
        array([2])
        """
        forgives = choice("missing", missing, ("error", "ignore")) == "ignore"
        removed = np.unique(as_ids("ids", ids, -1)) if forgives else as_ids("ids", ids)
        if not forgives:
            checked_ids(removed, len(removed))
        self._store.remove(removed, checked_threads(threads), ignore_missing=forgives)

    def optimize(self, *, threads: int | None = None, progress: Progress = False) -> None:
        """Index the rows that have been added, and free those that have been removed.

        Queries and updates on other threads go on meanwhile. It needs room for a second copy of the
        rows. Those of a mapped file, or that were not copied, stay where they are until an eighth
        of them have been removed.

        Examples
        --------
        >>> index = knncore.Index([[0], [10]], upkeep="manual")
        >>> ids = index.add([[20]])
        >>> index.optimize()
        """
        self._store.optimize(checked_threads(threads), progress)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        prepared: bool = False,
        threads: int | None = None,
        progress: Progress = False,
    ) -> None:
        """Write the index to one file, which any later release opens on any machine.

        An existing file is replaced only once the new one is whole.

        Parameters
        ----------
        path : str or path-like
        prepared : bool, default False
            Store the screen or the tree too, so that `load` builds nothing. If rows have changed
            since it was built, it is built anew first.
        threads, progress
            As for `Index`.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     knncore.Index([[0], [10]]).save(f"{folder}/tens.knn")
        ...     knncore.Index.load(f"{folder}/tens.knn").query([9], k=1).ids
        array([1])
        """
        from .saving import save

        save(path, self._store, bool(prepared), checked_threads(threads), progress)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        mmap: bool = False,
        verify: bool | None = None,
        upkeep: str | None = None,
        threads: int | None = None,
        progress: Progress = False,
    ) -> "Index":
        """Open a file that `save` wrote. A damaged or newer one raises ValueError.

        Parameters
        ----------
        path : str or path-like
        mmap : bool, default False
            Open at once, and read the rows from pages that processes share. Unless the file was
            prepared, a screen or a tree is built once queries have made it worth while. Updates
            never touch the file. While it is mapped, replace it only through `save` or by
            renaming: never write into it.
        verify : bool, default True unless `mmap`
            Whether to check all of the file against its checksum. The header is always checked.
            Rows that were not verified here are verified before they are saved or pickled.
        upkeep : {"auto", "manual"}, optional
            By default, that of the index that was saved.
        threads, progress
            As for `Index`.
        """
        from .loading import load

        verify, threads = not mmap if verify is None else verify, checked_threads(threads)
        is_manual = None if upkeep is None else _is_manual(upkeep)
        return index_of(load(path, mmap, verify, is_manual, threads, progress), cls)

    def __getstate__(self) -> dict[str, Any]:
        return state_of(self._store.read_verified(), self._store.settings)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._store = store_from(state)


def index_of(store: Store, cls: type[Index] = Index) -> Index:
    """Return the public face of a store."""
    index = cls.__new__(cls)
    index._store = store
    return index


def store_of(index: Index) -> Store:
    """Return the rows behind an index, for the layers that build on it."""
    return index._store


def _is_manual(upkeep: str) -> bool:
    return choice("upkeep", upkeep, ("auto", "manual")) == "manual"
