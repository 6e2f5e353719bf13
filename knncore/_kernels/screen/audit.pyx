"""Reports the screen's bounds, so that tests can check each one against the true distance."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from ..csrc cimport MANHATTAN, Hit, Probe, Sweep
from ..geometry.reach cimport reach
from ..memory.arena cimport Arena, new_arena, release
from ..memory.rows cimport address, rows_of
from ..search.batch cimport Batch, MappedQueries
from ..search.queries cimport map_queries, new_mapped_queries
from ..search.source cimport Source
from ..selection.collector cimport Collector, nearest_collector
from .bounds cimport Block, Bound, bar, lower_bound
from .codes cimport Codes, score_fine
from .query cimport (
    QueryState, block_bound, fine_gap, gap_to_box, gap_to_shell, is_plainly_far, make_probe,
)
from .visit cimport MOST_PROBES, Visitor, start_states

import numpy as np

REPORT = np.dtype([(name, np.float64) for name in "reach drift block code fine kept".split()])


cdef struct Report:
    double reach  # If the k-th distance were this row's own.
    double drift  # The query's, which the reach includes.
    double block  # The lower bounds of the three stages.
    double code
    double fine
    double kept  # Whether the sweep and the quick test of fine codes keep the row at that reach.


cdef Hit* sweep_for(
    Visitor* visitor, const Block* block, int64_t row, double widest, Bound* bound
) noexcept nogil:
    """The row's hit, or NULL if the sweep discards it."""
    cdef const Codes* codes = visitor.codes
    # The query takes each place in each size of tile in turn, beside others that keep nothing.
    cdef int n_probes = 1 + row % codes.map.kernels.max_probes, mine = row // 7 % n_probes
    cdef Probe[MOST_PROBES] probes
    cdef int64_t[MOST_PROBES] n_hits
    cdef int64_t i
    for i in range(n_probes):
        probes[i] = Probe(visitor.states.probe, INFINITY, 0)
    bar(bound, codes.map.norm == MANHATTAN, block, widest, &probes[mine])
    cdef Sweep sweep = Sweep(
        &codes.map.shape, codes.panels + block.first * codes.map.shape.stored,
        codes.ranks + block.first, block.count, &probes[0], n_probes, visitor.hits, &n_hits[0],
    )
    codes.map.kernels.sweep(&sweep)
    for i in range(mine * block.count, mine * block.count + n_hits[mine]):
        if visitor.hits[i].row == row:
            return &visitor.hits[i]
    return NULL


cdef void audit_row(Visitor* visitor, int64_t number, int64_t row, Report* report) noexcept nogil:
    cdef const Codes* codes = visitor.codes
    cdef const Block* block = &codes.blocks[number]
    cdef QueryState* state = visitor.states
    cdef int64_t slot = block.first + row
    report.drift = state.drift
    report.block = max(gap_to_box(state, codes, number), gap_to_shell(state, codes, block))
    make_probe(state, codes, block, visitor.rounded)
    state.reach = report.reach
    cdef Bound bound = block_bound(state, codes.map, block)
    report.kept = sweep_for(visitor, block, row, report.reach, &bound) != NULL
    cdef Hit* hit = sweep_for(visitor, block, row, INFINITY, &bound)
    report.code = lower_bound(&bound, codes.map.norm == MANHATTAN, codes.squares[slot], hit.score)
    report.fine = -INFINITY
    if codes.fine_rows:
        score_fine(codes, state.fine_codes, block.first, hit, 1)
        report.fine = fine_gap(state, &codes.fine_rows[slot], hit.score)
        report.kept *= not is_plainly_far(state, &codes.fine_rows[slot], hit.score)


def audit(Source screen, query, keys):
    """A Report for each row of a ScreenSource, given a float64 matrix of one query and each key."""
    reports = np.empty(len(keys), REPORT)
    cdef Report* out = <Report*>address(reports)
    cdef const Codes* codes = <const Codes*>screen.raw.structure
    cdef Collector unused = nearest_collector(NULL, 1)
    cdef Batch batch
    batch.queries = rows_of(query)
    batch.collectors = &unused
    cdef Arena arena = new_arena()
    cdef Visitor* visitor = <Visitor*>screen.raw.functions.new_scratch(&screen.raw, 1, 1, &arena)
    cdef MappedQueries mapped = new_mapped_queries(&screen.raw, 1, &arena)
    batch.mapped = &mapped
    cdef int64_t number, row, position
    try:
        if arena.failed:
            raise MemoryError()
        map_queries(&screen.raw, &batch.queries, &mapped)
        start_states(visitor, &batch)
        for number in range(codes.n_blocks):
            for row in range(codes.blocks[number].count):
                position = codes.positions[codes.blocks[number].first + row]
                out[position].reach = reach(
                    codes.map, keys[position], visitor.states.length, visitor.states.drift
                )
                audit_row(visitor, number, row, &out[position])
    finally:
        release(&arena)
    return reports
