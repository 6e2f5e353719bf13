from ..._base.types import Floats

class Kernel:
    @property
    def layout(self) -> str: ...
    @property
    def sign(self) -> float: ...
    @property
    def cost(self) -> float: ...
    @property
    def is_declared_metric(self) -> bool: ...
    @property
    def lists_candidates(self) -> bool: ...
    def __init__(
        self,
        name: str,
        *constants: float,
        layout: str = "rows",
        larger_is_nearer: bool = False,
        weights: Floats | None = None,
        spans: Floats | None = None,
        cost: float = 1,
        quadratic: bool = False,
    ) -> None: ...
    def for_sparse_rows(self) -> Kernel | None: ...
