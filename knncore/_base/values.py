"""Single values and tensors, as users bring them.

Types are asked and not instances, since a pandas frame shows each of its columns as an attribute.
Only a proxy, whose type shows nothing, is asked itself.
"""

import datetime
import sys
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PLAIN_TYPES = frozenset({str, int, float, bool, type(None), list, tuple})
_OF_TABLES = ("columns", "factorize", "to_list", "to_pylist")  # No tensor has these.


def offers(value: Any, attribute: str) -> bool:
    """Return whether `value` has this method or property from its type, or forwards it."""
    found = _has(type(value), attribute)
    return hasattr(value, attribute) if found is None else found


def is_real_type(kind: type) -> bool:
    """Return whether `kind` is a type of real numbers. `decimal` is slow to import."""
    return issubclass(kind, (Real, getattr(sys.modules.get("decimal"), "Decimal", Real)))


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, NaT, pandas's NA or masked."""
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant"):
        return True
    return (value != value) is True or (value != value) is np.True_


def is_masked(values: Any) -> bool:
    """Return whether `values` is a masked array with a masked value."""
    return isinstance(values, np.ndarray) and offers(values, "mask") and np.ma.is_masked(values)


def is_sparse(values: Any) -> bool:
    """Return whether `values` is one of SciPy's sparse matrices."""
    return offers(values, "tocsr")


def is_scalar(value: Any) -> bool:
    """Return whether `value` is one value, and no row or column of them."""
    if isinstance(value, str | bytes):
        return True
    if _is_tensor(type(value)):
        return bool((value if hasattr(value, "ndim") else from_tensor(value)).ndim == 0)
    return not offers(value, "__len__")


def is_tensor(value: Any) -> bool:
    """Return whether `value` is another library's array, and no table or column of one."""
    return not isinstance(value, np.ndarray) and _is_array(value)


def from_tensor(tensor: Any) -> NDArray[Any]:
    """Return NumPy's view of any array."""
    if offers(tensor, "detach"):  # PyTorch shows no values that it is tracking gradients for.
        tensor = tensor.detach()
        if str(getattr(tensor, "dtype", "")) == "torch.bfloat16":  # NumPy has no such type.
            tensor = tensor.float()
    if isinstance(tensor, np.matrix):  # Its rows and columns would keep two dimensions.
        return np.asarray(tensor)
    return np.asanyarray(tensor) if offers(tensor, "__array__") else np.from_dlpack(tensor)


def unwrapped(value: Any) -> Any:
    """Return a tensor as an array, and what has no dimension as its value."""
    if type(value) in _PLAIN_TYPES or (type(value) is np.ndarray and value.ndim):
        return value
    if offers(value, "as_py"):  # Arrow's scalars.
        return value.as_py()
    if not _is_array(value):
        return value
    array = from_tensor(value)
    return array if array.ndim else array[()]


def all_unwrapped(values: Any) -> Any:
    """Return a sequence itself, or a list of its values if any needs to be unwrapped."""
    if any(_is_tensor(kind) or _has(kind, "as_py") for kind in set(map(type, values))):
        return list(map(unwrapped, values))
    return values


def unfolded(value: Any) -> Any:
    """Give a fixed offset to a time that its zone repeats when the clocks go back.

    Python takes the two instants for equal, and either for unequal to any time in another zone.
    """
    if isinstance(value, datetime.datetime) and value.tzinfo is not None:
        offset = value.utcoffset()
        if offset is not None and offset != value.replace(fold=1 - value.fold).utcoffset():
            return value.astimezone(datetime.timezone(offset))
    return value


def numbered_objects(values: Any) -> tuple[list[Any], NDArray[np.int32]]:
    """Return the distinct values in the order of their arrival, and each one's place among them."""
    distinct = dict.fromkeys(values)
    if datetime.datetime in set(map(type, distinct)):
        distinct = dict.fromkeys(values := list(map(unfolded, values)))
    places = {value: place for place, value in enumerate(distinct)}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def objects(values: Collection[Any]) -> NDArray[Any]:
    """Return a flat array that keeps each value's type. NumPy would make NaN beside text 'nan'."""
    return np.fromiter(values, object, len(values))


def unrounded(array: NDArray[Any], given: Callable[[], Any]) -> NDArray[Any]:
    """Return `array`, or the `given` values as objects if it may have rounded an integer."""
    if array.dtype.kind == "f" and array.size:
        plain = np.asarray(array)
        if max(np.fmax.reduce(plain, None), -np.fmin.reduce(plain, None)) >= np.float64(2**53):
            exact = np.array(given(), dtype=object)
            return np.ma.array(exact, mask=np.ma.getmask(array)) if is_masked(array) else exact
    return array


def typed(values: Any) -> NDArray[Any]:
    """Return a flat array, of a plain dtype if that changes no value and wastes little room."""
    types = set(map(type, values))
    if all(
        issubclass(kind, np.generic) or kind in (bool, int, float, str, bytes) for kind in types
    ):
        are_text = [issubclass(kind, str | bytes) for kind in types]
        if any(are_text) and not all(are_text):
            return objects(values)
        texts = values if any(are_text) else ()
        # NumPy gives every string the room of the longest.
        padded = len(values) * max(map(len, texts), default=0)
        if padded <= 8 * sum(map(len, texts)) + 64 * len(values) + (1 << 16):
            plain = np.asarray(values)
            if plain.tolist() == list(values):
                return plain
    return objects(values)


def _is_array(value: Any) -> bool:
    return _is_tensor(type(value)) and not (
        offers(value, "__getattr__") and (offers(value, "dtypes") or offers(value, "column_names"))
    )


def _type_has(kind: type, attribute: str) -> bool | None:
    """Return None for a proxy, which may forward it."""
    if hasattr(kind, attribute):
        return True
    if attribute.startswith("__") or issubclass(kind, Mapping) or not hasattr(kind, "__getattr__"):
        return False
    return False if any(hasattr(kind, name) for name in _OF_TABLES) else None


def _is_tensor_type(kind: type) -> bool:
    if kind in _PLAIN_TYPES or issubclass(kind, np.generic):
        return False
    is_array = hasattr(kind, "__array__") or hasattr(kind, "__dlpack__")
    return is_array and not any(hasattr(kind, name) for name in _OF_TABLES)


# Cached, since hasattr builds an exception for each miss.
_has: Callable[[type, str], bool | None] = lru_cache(maxsize=1024)(_type_has)
_is_tensor: Callable[[type], bool] = lru_cache(maxsize=256)(_is_tensor_type)
