from .._base.types import Floats, Ids, Mask

def weights_of(
    distances: Floats, power: int, priors: Floats | None = None, given: Floats | None = None
) -> tuple[Floats, Mask]: ...
def gaussian_weights(distances: Floats) -> Floats: ...
def vote(
    classes: Ids,
    weights: Floats,
    n_classes: int,
    ties_to_nearest: bool,
    shares: Floats | None = None,
) -> Ids: ...
def weighted_means(targets: Floats, weights: Floats) -> Floats: ...
