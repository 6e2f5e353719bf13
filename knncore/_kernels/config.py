"""Says what this installation runs on, and where its header is."""

from pathlib import Path

import numpy as np

from .._base.public import public
from .._base.resources import default_threads
from .._version import __version__
from . import isa


@public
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


@public
def get_include() -> str:
    """Return the folder that holds `knncore.h`, the header of the compiled API.

    Examples
    --------
    >>> import os
    >>> os.listdir(knncore.get_include())
    ['knncore.h']
    """
    return str(Path(__file__).parents[1] / "include")
