"""Counts the work that queries make a tree do, so that choosing an algorithm needs no clock."""

from libc.stdint cimport int64_t

from ..memory.arena cimport Arena, new_arena, release, take, take_doubles
from ..search.batch cimport Batch, RawSegment
from ..selection.collector cimport Collector, capacity_for, nearest_collector
from ..csrc cimport Rows, Worker
from ..distances.kernel cimport Kernel
from ..selection.ordering cimport Entry
from ..memory.rows cimport doubles, part, rows_of
from ..distances.scan cimport new_scanner
from ..threads.team cimport run
from .tree cimport KdTree
from .walk cimport ALL, Walker, new_walker, walk


cdef struct Probing:
    Walker walker
    Batch batch
    Rows queries
    double* query
    Collector empty


cdef void probe_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Probing* job = <Probing*>context
    cdef Collector best = job.empty
    cdef Rows one = part(&job.queries, task, 1)
    job.batch.scanner.kernel.table.widen(&one, job.query, one.width)
    job.batch.collectors = &best
    job.batch.worker = worker
    walk(&job.walker, &job.batch, ALL)


def leaves_met(KdTree tree, Kernel kernel, matrix, picks, int64_t k):
    """How many leaves a search from one of the rows at `picks` meets, on average."""
    cdef Probing job
    cdef Arena arena = new_arena()
    job.queries = rows_of(matrix, picks)
    job.batch.segment = RawSegment(rows_of(matrix), NULL, NULL, 0)
    try:
        job.batch.scanner = new_scanner(kernel.keys(), job.queries.width, 1, &arena)
        job.walker = new_walker(&tree.points, 1, &arena)
        job.query = take_doubles(&arena, job.queries.width)
        job.batch.queries = doubles(job.query, 1, job.queries.width)
        job.empty = nearest_collector(<Entry*>take(&arena, capacity_for(k) * sizeof(Entry)), k)
        if arena.failed:
            raise MemoryError()
        run(probe_task, &job, job.queries.count, 1, None)
    finally:
        release(&arena)
    return <double>job.walker.leaves_met / job.queries.count
