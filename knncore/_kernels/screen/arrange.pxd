from ..geometry.points cimport Division, RawPointMap


cdef tuple arrange(const RawPointMap* map, Division division, matrix, threads, report)
