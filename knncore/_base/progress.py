"""Turns a `progress` argument into what the kernels call."""

from collections.abc import Callable
from typing import TypeVar

from .public import in_default_float_state
from .types import Progress, Report

Result = TypeVar("Result")


def with_progress(
    progress: Progress, total: int, unit: str, work: Callable[[Report], Result]
) -> Result:
    """Run `work`, reporting counts that rise from 0 to `total`."""
    if progress is False:
        return work(None)
    if callable(progress):
        progress = in_default_float_state(progress)  # It may change the state.
        progress(0, total)
        result = work(lambda share: progress(int(share * total), total))
        progress(total, total)
        return result
    if progress not in (True, False, None):
        raise TypeError(f"progress is {progress!r:.80}, but must be True, False or a callable.")
    if not progress:
        return work(None)
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("progress=True needs tqdm. Install it, or pass a callable.") from error
    with tqdm(total=total, unit=unit) as bar:
        return with_progress(lambda done, _: bar.update(done - bar.n), total, unit, work)


def share_of(report: Report, before: int, size: int, total: int) -> Report:
    """Return the report for `size` items that follow `before` others, of `total` in all."""
    return report and (lambda share: report((before + share * size) / total))
