"""The shortest routes from each query, by Dijkstra's method.

Rounded addition is monotone, so a length is the least rounded sum over all paths, in whatever order
the nodes are settled.
"""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from ..csrc cimport Outlet, Params, Rows, Worker, prefetch
from ..isa cimport current_table
from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..memory.rows cimport address, row_start, value_at
from ..selection.ordering cimport Entry
from ..threads.team cimport run, stopped
from .kernel cimport Kernel, RawKernel
from .outlet cimport limit_of, put

import numpy as np

cdef enum:
    STEPS_PER_CHECK = 1 << 14  # Between checks for Ctrl-C.


cdef struct Graph:
    int64_t n_nodes
    int64_t* starts  # Node i's edges are those from starts[i] to starts[i + 1].
    int32_t* ends
    double* weights


cdef struct Sorting:
    Graph* graph
    const int64_t* edges  # Two nodes for each.
    const double* weights
    int64_t n_edges
    int n_directions


cdef void sort_edges(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Sorting* job = <Sorting*>context
    cdef Graph* graph = job.graph
    cdef int64_t i, side, place
    for i in range(job.n_edges):
        for side in range(job.n_directions):
            graph.starts[job.edges[2 * i + side]] += 1
        if i % STEPS_PER_CHECK == 0 and stopped(worker):
            return
    for i in range(graph.n_nodes):
        graph.starts[i + 1] += graph.starts[i]
    for i in range(job.n_edges):
        for side in range(job.n_directions):
            place = graph.starts[job.edges[2 * i + side]] - 1
            graph.starts[job.edges[2 * i + side]] = place
            graph.ends[place] = job.edges[2 * i + 1 - side]
            graph.weights[place] = job.weights[i]
        if i % STEPS_PER_CHECK == 0 and stopped(worker):
            return


cdef class Routes(Kernel):
    """`edges` and `weights` are C-contiguous int64 and float64."""

    cdef Graph graph
    cdef tuple arrays

    def __init__(self, int64_t n_nodes, edges, weights, bint directed):
        super().__init__("", cost=100)
        cdef Sorting job = Sorting(
            &self.graph, <const int64_t*>address(edges), <const double*>address(weights),
            len(edges), 1 if directed else 2,
        )
        size = job.n_edges * job.n_directions
        self.arrays = np.zeros(n_nodes + 1, np.int64), np.empty(size, np.int32), np.empty(size)
        self.graph = Graph(
            n_nodes, <int64_t*>address(self.arrays[0]), <int32_t*>address(self.arrays[1]),
            <double*>address(self.arrays[2]),
        )
        run(sort_edges, &job, 1, 1, None)
        self.params.host = &self.graph
        self.serial = True

    cdef RawKernel values(self) except *:
        return RawKernel(current_table(), NULL, compare_nodes, self.params)


cdef inline void push(Entry* heap, int64_t place, Entry entry) noexcept nogil:
    """Fills the empty leaf at `place`."""
    while place and entry.key < heap[(place - 1) // 2].key:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = entry


cdef inline void pop(Entry* heap, int64_t left) noexcept nogil:
    """Removes the first of `left` + 1 entries."""
    cdef int64_t place = 0, child = 1
    while child < left:
        child += heap[child + 1].key < heap[child].key
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    push(heap, place, heap[left])


cdef bint fill_lengths(
    const Graph* graph, int64_t origin, double limit, double* lengths, Entry* heap,
    const Outlet* outlet,
) noexcept nogil:
    """Leaves infinity beyond the limit. False if it was stopped."""
    cdef int64_t i, size = 1, steps = 0
    cdef double length
    cdef Entry nearest
    for i in range(graph.n_nodes):
        lengths[i] = INFINITY
    lengths[origin] = 0
    heap[0] = Entry(0, origin)
    while size:
        if steps % STEPS_PER_CHECK == 0 and outlet.stopped(outlet.worker):
            return False
        nearest, size, steps = heap[0], size - 1, steps + 1
        pop(heap, size)
        prefetch(graph.ends + graph.starts[heap[0].id])
        prefetch(graph.weights + graph.starts[heap[0].id])
        prefetch(lengths + heap[0].id)
        if nearest.key > lengths[nearest.id]:
            continue
        for i in range(graph.starts[nearest.id], graph.starts[nearest.id + 1]):
            length = nearest.key + graph.weights[i]
            if length < lengths[graph.ends[i]] and length <= limit:
                lengths[graph.ends[i]] = length
                push(heap, size, Entry(length, graph.ends[i]))
                size += 1
    return True


cdef inline int64_t node_at(const Rows* rows, int64_t i) noexcept nogil:
    return <int64_t>value_at(rows, row_start(rows, i), 0)


cdef int64_t compare_nodes(
    const Params* params, const Rows* queries, const Rows* rows, const Outlet* outlet
) noexcept nogil:
    cdef const Graph* graph = <const Graph*>params.host
    cdef Arena arena = new_arena()
    cdef double* lengths = take_doubles(&arena, graph.n_nodes)
    # A node is settled once, so each edge adds at most one entry.
    cdef Entry* heap = <Entry*>take(&arena, (graph.starts[graph.n_nodes] + 1) * sizeof(Entry))
    cdef int64_t query, i
    for query in range(0 if arena.failed else queries.count):
        if not fill_lengths(
            graph, node_at(queries, query), limit_of(outlet, query), lengths, heap, outlet
        ):
            break
        for i in range(rows.count):
            put(outlet, query, i, lengths[node_at(rows, i)])
    release(&arena)
    return -1 if arena.failed else rows.count
