"""Counts the work that queries make a tree do, so that choosing an algorithm needs no clock."""

from libc.stdint cimport int64_t

from ..csrc cimport Rows, Worker
from ..distances.kernel cimport Kernel
from ..distances.scan cimport new_scanner
from ..memory.arena cimport Arena, new_arena, release, take_doubles
from ..memory.rows cimport doubles, part, rows_of
from ..search.batch cimport Batch, MappedQueries
from ..search.queries cimport map_queries, new_mapped_queries
from ..search.source cimport ONLY_ROUND, RawSource, Source, Turn
from ..selection.collector cimport NEAREST, Collector, new_collector
from ..threads.team cimport run
from .walk cimport Walker


cdef struct Probing:
    const RawSource* source
    void* walker
    MappedQueries mapped
    Batch batch
    Rows queries
    double* query
    Collector empty


cdef void probe_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Probing* job = <Probing*>context
    cdef Collector best = job.empty
    cdef Rows one = part(&job.queries, task, 1)
    job.batch.scanner.kernel.table.widen(&one, job.query, one.width)
    map_queries(job.source, &one, &job.mapped)
    job.batch.collectors = &best
    job.batch.worker = worker
    job.source.functions.feed(job.source, job.walker, &job.batch, Turn(ONLY_ROUND, 0, 1))


def leaves_visited(Source tree, Kernel kernel, rows, picks, int64_t k):
    """How many leaves a search of a TreeSource visits on average, from the rows at `picks`."""
    cdef Probing job
    cdef Arena arena = new_arena()
    job.source = &tree.raw
    job.queries = rows_of(rows, picks)
    job.batch.segment = tree.raw.segment
    job.batch.mapped = &job.mapped
    try:
        job.batch.scanner = new_scanner(kernel.keys(), job.queries.width, 1, &arena)
        job.walker = tree.raw.functions.new_scratch(job.source, 1, k, &arena)
        job.mapped = new_mapped_queries(job.source, 1, &arena)
        job.query = take_doubles(&arena, job.queries.width)
        job.batch.queries = doubles(job.query, 1, job.queries.width)
        job.empty = new_collector(NEAREST, k, NULL, &arena)
        if arena.failed:
            raise MemoryError()
        run(probe_task, &job, job.queries.count, 1, None)
        return <double>(<Walker*>job.walker).leaves_visited / job.queries.count
    finally:
        release(&arena)
