from ..csrc cimport Rows
from ..geometry.points cimport Division, RawPointMap


cdef tuple arrange(const RawPointMap* map, Division division, Rows rows, threads, report)
