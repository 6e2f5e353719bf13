"""The one way to read a column, and the only code that knows pandas, Polars and Arrow.

Each library is asked through its own calls, and none is imported unless the user has done so.
"""

import sys
from collections.abc import Hashable, Mapping
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.values import (
    all_unwrapped,
    from_tensor,
    is_masked,
    is_scalar,
    is_tensor,
    numbered_objects,
    objects,
    offers,
    typed,
    unrounded,
)

Codes = NDArray[np.int32]


class Column:
    """A column that NumPy holds. A subclass reads another library's."""

    is_categorical = False  # Whether its type says that the values are no quantities.
    has_zone = False
    is_nested = False  # Whether its type says that each row is a vector.

    def __init__(self, source: Any) -> None:
        self.source = source

    @property
    def shape(self) -> tuple[int, ...]:
        """Only an array's can be other than flat."""
        return tuple(self.source.shape) if type(self) is Column else (len(self),)

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, some: slice) -> "Column":
        return type(self)(self.source[some])

    def native(self) -> NDArray[Any] | None:
        """Return the values in NumPy's type for them, if it has one, and with times in UTC.

        A missing value is NaN or NaT or, where the type has neither, masked.
        """
        array: NDArray[Any] = self.source
        if array.dtype.kind in "Mm" and is_masked(array):
            return _with_missing(np.asarray(array), np.ma.getmaskarray(array))
        return None if array.dtype.kind in "OT" else array

    def matrix(self) -> NDArray[Any] | None:
        """Return a nested column as one native array, if its vectors are all there and alike."""
        return None

    def to_list(self) -> list[Any]:
        """Return Python's values, in which `is_missing` finds the missing ones.

        A time with nanoseconds, which Python's cannot hold, is pandas's or else NumPy's, in UTC.
        """
        if self.source.dtype.kind in "Mm":  # tolist would turn nanoseconds into integers.
            return list(self.values())
        return all_unwrapped(self.source.tolist())  # type: ignore[no-any-return]

    def values(self) -> NDArray[Any]:
        """Return the native values, or else objects."""
        if (
            type(self) is Column
            and self.source.dtype == object
            and self.source.ndim == 1
            and not is_masked(self.source)
        ):
            plain = all_unwrapped(self.source)
            return self.source if plain is self.source else objects(plain)
        native = self.native()
        return objects(self.to_list()) if native is None else native

    def labels(self) -> NDArray[Any]:
        """Like `values`, but times keep their zone."""
        return objects(self.to_list()) if self.has_zone else self.values()

    def keys(self) -> NDArray[Any] | None:
        """Return the native values, if telling them apart by their bytes loses nothing."""
        native = None if self.is_categorical or self.has_zone else self.native()
        return None if is_masked(native) else native

    def factorized(self) -> tuple[list[Any], Any]:
        """Return the distinct values, and each row's place among them."""
        return numbered_objects(self.to_list())

    def levels(self) -> list[Any] | None:
        """Return the categories from the lowest up, if its type gives them an order."""
        return None

    def _with_nanoseconds(self, listed: list[Any]) -> list[Any]:
        times = self.values()
        for row in np.flatnonzero((times.view(np.int64) % 1000 != 0) & ~np.isnat(times)):
            listed[row] = times[row]
        return listed

    def _reshaped(self, shape: list[int]) -> NDArray[Any] | None:
        native = self.native()
        return None if native is None else native.reshape(shape)


class _ArrowColumn(Column):
    def __init__(self, source: Any) -> None:
        self._types = types = sys.modules["pyarrow"].types
        self._type = source.type.value_type if types.is_dictionary(source.type) else source.type
        self.source = source
        self.is_categorical = types.is_dictionary(source.type) or "string" in str(self._type)
        self.has_zone = types.is_timestamp(self._type) and self._type.tz is not None
        kind = getattr(self._type, "storage_type", self._type)
        self.is_nested = (
            types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
        )

    def native(self) -> NDArray[Any] | None:
        types, kind = self._types, self._type
        is_whole = types.is_integer(kind) or types.is_boolean(kind)
        is_time = types.is_timestamp(kind) or types.is_date(kind) or types.is_duration(kind)
        if not (is_whole or is_time or types.is_floating(kind)):
            return None
        plain = self._decoded()
        if is_whole and plain.null_count:
            filled = plain.fill_null(False if types.is_boolean(kind) else 0)
            return np.ma.array(_to_numpy(filled), mask=_to_numpy(plain.is_null()))
        return _to_numpy(plain)

    def matrix(self) -> NDArray[Any] | None:
        column, shape = self, [len(self)]
        while column.is_nested:
            compute = import_module("pyarrow.compute")
            lists = column.source.cast(getattr(column._type, "storage_type", column._type))
            if hasattr(lists.type, "list_size"):
                widths = [lists.type.list_size]
            else:
                widths = compute.list_value_length(lists).unique().to_pylist()
            if lists.null_count or len(widths) != 1:
                return None
            column, shape = _ArrowColumn(compute.list_flatten(lists)), shape + widths
        return column._reshaped(shape) if self.is_nested else None

    def to_list(self) -> list[Any]:
        arrow, kind = sys.modules["pyarrow"], self._type
        if getattr(kind, "unit", None) != "ns" or self._types.is_time(kind):
            return list(self._decoded().to_pylist())
        coarse = arrow.timestamp("us", kind.tz) if hasattr(kind, "tz") else arrow.duration("us")
        return self._with_nanoseconds(self._decoded().cast(coarse, safe=False).to_pylist())

    def factorized(self) -> tuple[list[Any], Any]:
        if not self.is_categorical or self._types.is_temporal(self._type):
            return super().factorized()
        encoded = sys.modules["pyarrow"].chunked_array(self._decoded()).combine_chunks()
        encoded = encoded.dictionary_encode(null_encoding="encode")
        return encoded.dictionary.to_pylist(), _to_numpy(encoded.indices)

    def levels(self) -> list[Any] | None:
        if not getattr(self.source.type, "ordered", False):
            return None
        whole = sys.modules["pyarrow"].chunked_array(self.source).combine_chunks()
        return _ArrowColumn(whole.dictionary).to_list()

    def _decoded(self) -> Any:
        return self.source.cast(self._type)


class _PandasColumn(Column):
    """One of pandas's own arrays."""

    def __init__(self, source: Any) -> None:
        pandas, dtype = sys.modules["pandas"], source.dtype
        self.source, self._categories, self._arrow = source, None, None
        self.is_categorical = isinstance(dtype, pandas.CategoricalDtype | pandas.StringDtype)
        self.has_zone = isinstance(dtype, pandas.DatetimeTZDtype)
        if isinstance(dtype, pandas.CategoricalDtype):
            self._categories = as_column(dtype.categories)
            self.has_zone = self._categories.has_zone
        elif isinstance(dtype, pandas.ArrowDtype):
            self._arrow = arrow = _ArrowColumn(sys.modules["pyarrow"].array(source))
            self.is_categorical, self.has_zone = arrow.is_categorical, arrow.has_zone
            self.is_nested = arrow.is_nested

    def native(self) -> NDArray[Any] | None:
        source = self.source
        if self._arrow is not None:
            return self._arrow.native()
        if self._categories is not None:
            known = self._categories.native()
            if known is None or not len(known):
                return None
            return _with_missing(known[source.codes], source.codes < 0)
        if self.has_zone:
            return np.asarray(source.tz_convert(None).to_numpy())
        if source.dtype.kind not in "biufcMm":
            return None
        if not hasattr(source.dtype, "numpy_dtype"):  # Sparse, with NumPy's missing values.
            if source.dtype.kind in "iu" and (missing := np.asarray(source.isna())).any():
                return _with_missing(np.asarray(source.fillna(0)), missing)
            return np.asarray(source.to_numpy())
        filled = source.to_numpy(source.dtype.numpy_dtype, na_value=False)
        return _with_missing(filled, source.isna())

    def matrix(self) -> NDArray[Any] | None:
        return None if self._arrow is None else self._arrow.matrix()

    def to_list(self) -> list[Any]:
        if self._arrow is not None and (self.is_categorical or not self.has_zone):
            return self._arrow.to_list()
        return self.source.astype(object).tolist()  # type: ignore[no-any-return]

    def keys(self) -> None:
        return None

    def factorized(self) -> tuple[list[Any], Any]:
        if self._arrow is not None and self.is_categorical:
            return self._arrow.factorized()
        places, distinct = self.source.factorize(use_na_sentinel=False)
        return _PandasColumn(distinct).to_list(), places

    def levels(self) -> list[Any] | None:
        if self._categories is not None and self.source.ordered:
            return self._categories.to_list()
        return None if self._arrow is None else self._arrow.levels()


class _PolarsColumn(Column):
    def __init__(self, source: Any) -> None:
        self._polars = polars = sys.modules["polars"]
        self.source = source
        self.is_categorical = source.dtype in (polars.Categorical, polars.Enum, polars.String)
        self.has_zone = source.dtype == polars.Datetime and source.dtype.time_zone is not None
        self.is_nested = source.dtype in (polars.List, polars.Array, polars.Struct)

    def native(self) -> NDArray[Any] | None:
        polars, source, dtype = self._polars, self.source, self.source.dtype
        if dtype.is_float() or dtype in (polars.Date, polars.Datetime, polars.Duration):
            return np.asarray(source.to_numpy())
        if not (dtype.is_integer() or dtype == polars.Boolean) or "128" in str(dtype):
            return None
        if not source.null_count():
            return np.asarray(source.to_numpy())
        filled = source.fill_null(strategy="zero").to_numpy()
        return np.ma.array(filled, mask=source.is_null().to_numpy())

    def matrix(self) -> NDArray[Any] | None:
        polars, flat, shape = self._polars, self.source, [len(self)]
        if flat.dtype == polars.Struct:
            fields = flat.struct.unnest()
            return unrounded(fields.to_numpy(), fields.rows)
        while flat.dtype in (polars.List, polars.Array):
            is_fixed = flat.dtype == polars.Array
            widths = [flat.dtype.size] if is_fixed else flat.list.len().unique().to_list()
            if flat.null_count() or len(widths) != 1 or not widths[0]:
                return None
            flat, shape = flat.explode(), shape + widths
        return _PolarsColumn(flat)._reshaped(shape) if self.is_nested else None

    def to_list(self) -> list[Any]:
        listed: list[Any] = all_unwrapped(self.source.to_list())
        is_fine = getattr(self.source.dtype, "time_unit", None) == "ns"
        return self._with_nanoseconds(listed) if is_fine else listed

    def labels(self) -> NDArray[Any]:
        is_text = self.source.dtype == self._polars.String
        return typed(self.to_list()) if is_text else super().labels()

    def keys(self) -> NDArray[Any] | None:
        return super().keys() if self.source.dtype.is_numeric() else None

    def levels(self) -> list[Any] | None:
        dtype = self.source.dtype
        return list(dtype.categories) if dtype == self._polars.Enum else None


def as_column(values: Any) -> Column:
    """Return any library's column, an array, a tensor or a sequence as a column, unchecked."""
    if (column := library_column(values)) is not None:
        return column
    if isinstance(values, np.ndarray) or is_tensor(values):
        return Column(from_tensor(values))
    return Column(
        np.asarray(values) if is_scalar(values) or offers(values, "__array__") else objects(values)
    )


def library_column(values: Any) -> Column | None:
    """Return None unless `values` is a column of pandas, Polars or Arrow, or has been read."""
    if isinstance(values, Column):
        return values
    if isinstance(values, (np.ndarray, list, tuple)):
        return None
    if (arrow := sys.modules.get("pyarrow")) and isinstance(
        values, arrow.Array | arrow.ChunkedArray
    ):
        return _ArrowColumn(values)
    if (polars := sys.modules.get("polars")) and isinstance(values, polars.Series):
        return _PolarsColumn(values)
    if pandas := sys.modules.get("pandas"):
        if isinstance(values, pandas.MultiIndex):
            return Column(values.to_numpy())
        array = values.array if isinstance(values, pandas.Series | pandas.Index) else values
        if isinstance(array, pandas.api.extensions.ExtensionArray):
            is_numpy = (
                isinstance(values.dtype, np.dtype)
                or type(array) is pandas.arrays.NumpyExtensionArray
            )
            return Column(array.to_numpy()) if is_numpy else _PandasColumn(array)
    return None


def items_of(values: Any) -> list[Any]:
    """Return the values of a column or of any iterable, in its library's own types."""
    if offers(values, "to_pylist"):
        return list(values.to_pylist())
    if not offers(values, "to_list"):
        return list(values)
    # For a Categorical, pandas 2 warns about to_list.
    listed: list[Any] = values.tolist() if offers(values, "tolist") else values.to_list()
    return listed


def is_frame(data: Any) -> bool:
    """Return whether `data` is a table with named columns: a library's, or a dict of them."""
    if isinstance(data, (np.ndarray, list, tuple, str)):
        return False
    if isinstance(data, Mapping):
        return bool(data) and not any(map(is_scalar, data.values()))
    if offers(data, "collect"):
        raise TypeError(f"A {type(data).__name__} has no values yet. Call .collect() on it.")
    if offers(data, "column_names"):
        return offers(data, "columns")
    is_series = offers(data, "to_frame")  # Dask's has `columns` too.
    return offers(data, "columns") and offers(data, "dtypes") and not is_series


def names_of(frame: Any) -> tuple[Hashable, ...]:
    """Return the names of a frame's columns."""
    if isinstance(frame, Mapping):
        return tuple(frame)
    return tuple(frame.column_names if offers(frame, "column_names") else frame.columns)


def series_of(frame: Any) -> list[Any]:
    """Return a frame's columns, as its library holds them."""
    if offers(frame, "items"):
        return [column for _, column in frame.items()]
    return list(frame.columns if offers(frame, "column_names") else frame)


def picked(frame: Any, order: list[int]) -> Any:
    """Return the frame's columns at these positions."""
    if isinstance(frame, Mapping):
        return dict(map(list(frame.items()).__getitem__, order))
    if offers(frame, "column_names"):
        return frame.select(order)
    return frame.iloc[:, order] if offers(frame, "iloc") else frame[:, order]


def shape_of(data: Any) -> tuple[int, ...]:
    """Return the shape of a frame or of what has one, and () for anything else."""
    if isinstance(data, Mapping):
        return (len(as_column(next(iter(data.values())))), len(data)) if is_frame(data) else ()
    return tuple(getattr(data, "shape", ()))


def without_views(table: Any) -> Any:
    """Return an Arrow table with plain strings for views, of which Arrow cannot take rows."""
    arrow = sys.modules["pyarrow"]

    def plain(field: Any) -> Any:
        kind = field.type
        if arrow.types.is_struct(kind):
            return field.with_type(arrow.struct(map(plain, kind)))
        if arrow.types.is_list(kind) or arrow.types.is_large_list(kind):
            make = arrow.list_ if arrow.types.is_list(kind) else arrow.large_list
            return field.with_type(make(plain(kind.value_field)))
        others = {"string_view": arrow.large_string(), "binary_view": arrow.large_binary()}
        return field.with_type(others.get(str(kind), kind))

    return table.cast(arrow.schema(map(plain, table.schema), table.schema.metadata))


def _to_numpy(arrow: Any) -> NDArray[Any]:
    return np.asarray(arrow.to_numpy(zero_copy_only=False))


def _with_missing(values: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    if not missing.any():
        return values
    if values.dtype.kind in "fMm":
        return np.where(
            missing, np.array("NaN" if values.dtype.kind == "f" else "NaT", values.dtype), values
        )
    return np.ma.array(values, mask=missing)
