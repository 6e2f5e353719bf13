"""Connected components, by union and find."""

from libc.stdint cimport int32_t, int64_t

from ..memory.rows cimport address


cdef inline int32_t root_of(int32_t* parents, int32_t row) noexcept nogil:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


def connect(components, rows, links):
    """Joins each of `rows` to those in its row of `links`, which -1 pads. All are contiguous.

    `components` has the first row of each row's component, before and after, as int32; or -1 for a
    row that joins none.
    """
    cdef int32_t* parents = <int32_t*>address(components)
    cdef const int64_t* starts = <const int64_t*>address(rows)
    cdef const int64_t* ends = <const int64_t*>address(links)
    cdef int64_t i, j, size = len(components), count = len(rows), width = links.shape[1]
    cdef int32_t a, b
    with nogil:
        for i in range(count):
            for j in range(i * width, (i + 1) * width):
                if ends[j] >= 0 and min(parents[starts[i]], parents[ends[j]]) >= 0:
                    a, b = root_of(parents, starts[i]), root_of(parents, ends[j])
                    parents[max(a, b)] = min(a, b)
        for i in range(size):  # A parent comes before its children.
            if parents[i] >= 0:
                parents[i] = parents[parents[i]]
