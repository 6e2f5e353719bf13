"""Says what this installation runs on."""

import numpy as np

from ._kernels import isa
from ._kernels.cpus import default_threads
from ._version import __version__


def show_config() -> None:
    """Print the version, the instruction set, the default number of threads and the compiler.

    Examples
    --------
    >>> knncore.show_config()  # doctest: +ELLIPSIS
    knncore ...
    instruction set: ...
    threads: ...
    """
    print(
        f"knncore {__version__} (NumPy {np.__version__})",
        f"instruction set: {isa.current()} ({isa.screen_instruction()} screen)",
        f"this CPU can run: {', '.join(isa.available())}",
        f"threads: {default_threads()}",
        f"compiler: {isa.compiler()}",
        sep="\n",
    )
