from ..search.source import Source

class TreeSource(Source):
    def count_later_slots(self) -> None: ...
