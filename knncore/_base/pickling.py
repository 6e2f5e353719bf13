"""Pickles hold plain, versioned state and public names only, so later releases can open them."""

from typing import Any

FORMAT = 3
_USUAL_FORMAT = 2  # Earlier releases can read state that needs no more.


def stamped(**state: Any) -> dict[str, Any]:
    """Return `state` with the version of its format."""
    return {"format": _USUAL_FORMAT, **state}


def require_readable(state: dict[str, Any]) -> None:
    """Refuse state that a later release wrote."""
    if state["format"] > FORMAT:
        raise ValueError(
            f"This pickle has format {state['format']}, but this knncore reads formats up to "
            f"{FORMAT}. Upgrade knncore."
        )
