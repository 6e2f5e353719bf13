"""Keeps the source folder of a checkout from shadowing the installed package."""

import os


def built_path(path: list[str]) -> list[str]:
    """Return the package's search path, leading to the first copy that has been compiled."""

    def is_built(folder: str) -> bool:
        names = os.listdir(os.path.join(folder, "_kernels"))
        return any(name.endswith((".so", ".pyd")) for name in names)

    if is_built(path[0]):
        return path
    import pkgutil

    installed = list(filter(is_built, pkgutil.extend_path(path, "knncore")))
    if not installed:
        raise ImportError(f"{path[0]} is source that has not been built. Run 'pip install .'")
    return installed[:1]
