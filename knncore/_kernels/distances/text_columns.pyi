from .kernel import Kernel

class GowerWithText(Kernel):
    def __init__(self, gower: Kernel, width: int, kernels: dict[int, Kernel]) -> None: ...
