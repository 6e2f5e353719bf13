"""Lets threadpoolctl see and limit our threads. It is imported only if threadpoolctl is there."""

from contextlib import suppress

from threadpoolctl import LibController, register

from ..._base import resources
from ..._version import __version__
from . import team  # noqa: F401  threadpoolctl looks among the loaded libraries.


class Controller(LibController):
    """Stands for the library that starts the threads."""

    user_api = internal_api = "knncore"
    filename_prefixes = ("team.",)
    check_symbols = ("knncore_team",)

    def get_num_threads(self) -> int:
        """Return how many threads a call may use."""
        try:
            return resources.default_threads()
        except ValueError:  # A bad setting is for our own calls to report, and not for others'.
            return 1

    def set_num_threads(self, num_threads: int) -> None:
        """Limit all later calls in this process that do not pass `threads`."""
        with suppress(ValueError):
            resources.limit_threads(int(num_threads))

    def get_version(self) -> str:
        """Return knncore's."""
        return __version__


register(Controller)
