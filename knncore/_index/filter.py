"""Filters that are kept, and the reading of every argument that limits what a query may find."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._base.public import public
from .._base.types import Ids
from .._base.values import is_masked
from .._items.columns import as_column, library_column
from .._items.keys import as_labels
from .._items.numbering import Numbering
from .._search.filters import IdLists, as_id_lists, require_one_for_each_query, wanted_ids
from .._search.scope import Rule, Scope
from .._search.selection import Selection, of_groups, of_ids
from .snapshot import Snapshot
from .store import Store

_MOST_EXCLUDED = 256  # More ids than this, for all queries, are quicker to hide than to skip.
_ALL = Rule()


@public
class Filter:
    """Some of an index's rows, for `allow` and `exclude`. `Index.filter` makes one.

    It stays right as the index changes, and keeps what queries have worked out for it. So reuse it.

    Examples
    --------
    >>> index = knncore.Index([[0], [1], [2]], groups=["red", "blue", "red"])
    >>> red = index.filter(groups="red")
    >>> index.query([1], k=2, allow=red).ids, index.query([0], k=1, exclude=red).ids
    (array([0, 2]), array([1]))
    """

    _owner: object
    _inside: Rule
    _outside: Rule
    _description: str

    def __init__(self) -> None:
        raise TypeError("Make a filter with index.filter().")

    def __repr__(self) -> str:
        return f"<knncore.Filter of {self._description}>"

    def __reduce__(self) -> Any:
        raise TypeError("A filter belongs to one index, so it cannot be pickled. Make it anew.")


def new_filter(store: Store, ids: Any, mask: Any, groups: Any, invert: bool) -> Filter:
    """Check the arguments of `Index.filter`."""
    snapshot, made = store.read(), Filter.__new__(Filter)
    if sum(given is not None for given in (ids, mask, groups)) != 1:
        raise TypeError("filter takes exactly one of ids, mask and groups.")
    if groups is not None:
        snapshot.require("groups")
        labels = as_labels(groups, snapshot.labels if snapshot.size else Numbering())[0]
        select, what = partial(of_groups, labels), f"{len(labels):,} groups"
    else:
        ids = _masked(snapshot, mask) if ids is None else wanted_ids("ids", ids, snapshot.size, -1)
        select, what = partial(of_ids, ids), f"{len(ids):,} ids"
    made._inside, made._outside = Rule(select(invert)), Rule(select(not invert))
    made._owner, made._description = store.identity, "all but " * invert + what
    return made


def _masked(snapshot: Snapshot, mask: Any) -> Ids:
    values = as_column(list(mask) if isinstance(mask, Iterator) else mask).values()
    values = np.array(values.tolist()) if values.dtype == object else values
    if values.shape != (snapshot.size,):
        raise ValueError(
            f"mask has shape {values.shape}, but needs one value for each of the {snapshot.size} "
            "rows, in the order of index.ids."
        )
    if is_masked(values) or not (values.dtype == bool or np.isin(values, (0, 1)).all()):
        raise TypeError("mask must be True or False for each row. Pass ids as ids.")
    return snapshot.ids().compress(np.asarray(values, bool))


class _Limit(NamedTuple):
    """One of `allow` and `exclude`."""

    rules: list[Rule]
    rule_of: Ids | None = None
    lists: IdLists | None = None


def scope_of(store: Store, snapshot: Snapshot, n_queries: int, allow: Any, exclude: Any) -> Scope:
    """Read `allow` and `exclude`."""
    may_build = not store.settings.is_manual
    if exclude is None and type(allow) is Filter:  # A single query on a tree feels each call.
        return Scope(snapshot, (_rule_of("allow", allow, store),), None, None, None, may_build)
    first = _limit("allow", allow, store, snapshot, n_queries)
    second = _limit("exclude", exclude, store, snapshot, n_queries)
    pairs, rule_of = [(0, 0)], None
    if first.rule_of is not None or second.rule_of is not None:
        ours, theirs = (0 if limit.rule_of is None else limit.rule_of for limit in (first, second))
        codes, rule_of = np.unique(ours * len(second.rules) + theirs, return_inverse=True)
        pairs = [divmod(code, len(second.rules)) for code in codes.tolist()]
    rules = tuple(_both(first.rules[a], second.rules[b].selection) for a, b in pairs)
    return Scope(snapshot, rules, rule_of, first.lists, second.lists, may_build)


def _both(rule: Rule, other: Selection | None) -> Rule:
    if other is None:
        return rule
    return Rule(other if rule.selection is None else rule.selection.both(other), rule.listed)


def _rule_of(name: str, chosen: Filter | None, store: Store) -> Rule:
    if chosen is None:
        return _ALL
    if chosen._owner is not store.identity:
        raise ValueError(f"{name} has a filter of another index. Make it with this one's filter.")
    return chosen._inside if name == "allow" else chosen._outside


def _limit(name: str, given: Any, store: Store, snapshot: Snapshot, n_queries: int) -> _Limit:
    if given is None or isinstance(given, Filter):
        return _Limit([_rule_of(name, given, store)])
    given = given if (column := library_column(given)) is None else column.values()
    is_boxed = isinstance(given, np.ndarray) and given.dtype == object and given.ndim == 1
    given = list(given) if is_boxed or isinstance(given, Iterator) else given
    types = set(map(type, given)) if isinstance(given, list | tuple) else ()
    if type(None) in types:  # A filter that was looked up in vain must not let every row through.
        raise TypeError(f"{name} has None, but needs ids or a filter. [] stands for no rows.")
    if Filter not in types:
        lists = as_id_lists(name, given, n_queries, snapshot.size)
        if lists.owners is None and (name == "allow" or len(lists.ids) > _MOST_EXCLUDED):
            return _Limit([Rule(of_ids(lists.ids, name == "exclude"))])
        return _Limit([Rule(None, name == "allow")], None, lists)
    require_one_for_each_query(name, len(given), n_queries)
    # Each distinct filter has a rule, and rule 0 is for the queries that have ids of their own.
    places: dict[Filter, int] = {}
    rule_of = [
        places.setdefault(one, len(places) + 1) if type(one) is Filter else 0 for one in given
    ]
    own = None
    if 0 in rule_of:
        each: list[Any] = [[] if place else one for one, place in zip(given, rule_of, strict=True)]
        each = [[one] if np.isscalar(one) else one for one in each]
        own = as_id_lists(name, each, n_queries, snapshot.size)
    rules = [Rule(None, name == "allow"), *(_rule_of(name, one, store) for one in places)]
    return _Limit(rules, np.array(rule_of), own)
