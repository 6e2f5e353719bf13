"""Marks the package's public names, and shields them from the host's floating-point state."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, ParamSpec, TypeVar, cast

from .process import call_in_default_float_state

Named = TypeVar("Named")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_COMPUTING_OPERATORS = [
    f"__{name}__" for name in ("init", "call", "add", "eq", "hash", "getstate", "setstate")
]


def in_default_float_state(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Make `function` round to nearest and keep subnormals, and leave the state as it found it.

    NumPy obeys the host's state as the kernels do, so this encloses whole calls.
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return call_in_default_float_state(function, args, kwargs)

    return call


def public(named: Named, module: str = "knncore") -> Named:
    """Shield a function or a class. Pickles record `module`, since only that is sure to last."""
    if isinstance(named, type):
        members = {
            name: member for base in named.__mro__[::-1] for name, member in vars(base).items()
        }
        for name, member in members.items():
            if not name.startswith("_") or name in _COMPUTING_OPERATORS:
                _shield(named, module, name, member)
    else:
        named = cast(Named, in_default_float_state(cast(Any, named)))
    named.__module__ = module
    return named


def publish(names: dict[str, Any]) -> None:
    """Make public all that a subpackage lists, given its ``globals()``."""
    for name in names["__all__"]:
        names[name] = public(names[name], names["__name__"])


def _shield(owner: type, module: str, name: str, member: Any) -> None:
    function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
    if not (isinstance(function, FunctionType) and str(function.__module__).startswith("knncore.")):
        return
    if name not in vars(owner):
        function.__qualname__ = name  # Or a wrong argument's error would name a private base class.
    shielded = in_default_float_state(function)
    shielded.__module__, shielded.__qualname__ = module, f"{owner.__name__}.{name}"
    if isinstance(member, property):
        setattr(owner, name, member.getter(shielded))
    else:
        setattr(owner, name, shielded if member is function else type(member)(shielded))
