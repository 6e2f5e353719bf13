from ..search.source import Source

LEAF_ROWS: int

class VpSource(Source): ...
