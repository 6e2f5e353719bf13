from .._types import Floats

class Measure:
    @property
    def sign(self) -> float: ...
    def __init__(
        self,
        kernel: str,
        *,
        larger_is_nearer: bool = False,
        p: float = 0,
        weights: Floats | None = None,
        periods: Floats | None = None,
        radius: float = 1,
        to_radians: float = 1,
    ) -> None: ...
