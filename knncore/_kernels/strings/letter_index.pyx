"""An inverted index of strings, from a length, a place and a letter to a bitmap of the strings.

csrc/kernels.h gives its layout, and csrc/strings/letter_index.h says which strings it rules out. A
query that starts with no useful limit reaches farther in each round, until its limit has fallen
within the reach. One that has to reach too far is left to a scan.
"""

from libc.math cimport INFINITY
from libc.stdint cimport INT64_MAX, UINT32_MAX, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from ..csrc cimport (
    LetterSearch, ListCandidates, Rows, SameLength, Worker, kLetterClasses, kLetterRepeats,
    kLongestIndexed, prefetch,
)
from ..distances.kernel cimport Kernel
from ..memory.arena cimport Arena, take, take_integers
from ..memory.rows cimport address, picked, position, rows_of
from ..memory.sizes cimport pieces, round_up
from ..search.batch cimport Batch, id_at, is_wanted, scan_for
from ..search.source cimport RawSource, Source, SourceFunctions, Turn
from ..selection.collector cimport (
    Collector, Mark, fills_matrix, is_excluded, rewind, set_mark, tighten,
)
from ..selection.ordering cimport Entry, sort_entries
from ..threads.team cimport run, stopped, team_size

import numpy as np

from ..memory.copy import aligned_empty

cdef enum:
    N_LENGTHS = kLongestIndexed + 1
    SORTED_LETTERS = 11  # With the length, they fill a key.
    ROWS_PER_TASK = 4096  # Whole words of a bitmap.
    MOST_MEASURED = 256  # At once.
    MOST_ROUNDS = 12
    LONGEST_PAUSE = 63  # Queries.


cdef struct Letters:
    SameLength[N_LENGTHS] by_length
    ListCandidates list_candidates
    const int64_t* positions  # For each slot.
    int64_t n_slots
    const int64_t* long_rows  # The positions of those that have no slot.
    int64_t n_long


cdef inline const uint32_t* letters_at(const Rows* rows, int64_t at) noexcept nogil:
    return <const uint32_t*>rows.values + rows.offsets[at]


cdef inline int64_t length_at(const Rows* rows, int64_t at) noexcept nogil:
    return rows.offsets[at + 1] - rows.offsets[at]


cdef inline uint64_t key_of(const Rows* rows, int64_t at) noexcept nogil:
    """Orders strings by their length, and then by the classes of their first letters."""
    cdef int64_t j, length = min(length_at(rows, at), <int64_t>N_LENGTHS)
    cdef uint64_t key = length
    for j in range(SORTED_LETTERS):
        key = key * kLetterClasses + (letters_at(rows, at)[j] % kLetterClasses if j < length else 0)
    return key


# ---- Building ----

cdef struct Building:
    Rows rows
    uint64_t* keys
    SameLength strings
    const int64_t* positions


cdef void key_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    """Strings that start alike come together, so that a query leaves a whole vector early."""
    cdef Building* job = <Building*>context
    cdef int64_t i
    for i in range(task * ROWS_PER_TASK, min((task + 1) * ROWS_PER_TASK, job.rows.count)):
        job.keys[i] = key_of(&job.rows, position(&job.rows, i))


cdef void bitmap_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef Building* job = <Building*>context
    cdef int64_t[kLetterClasses] repeats
    cdef int64_t i, j, at, letter, stride = kLetterClasses * job.strings.n_words
    cdef uint64_t* words
    for i in range(task * ROWS_PER_TASK, min((task + 1) * ROWS_PER_TASK, job.strings.count)):
        memset(repeats, 0, sizeof(repeats))
        at = job.positions[job.strings.first + i]
        for j in range(length_at(&job.rows, at)):
            letter = letters_at(&job.rows, at)[j] % kLetterClasses
            words = job.strings.bitmaps + letter * job.strings.n_words + i // 64
            words[(kLetterRepeats + j) * stride] |= <uint64_t>1 << i % 64
            words[min(repeats[letter], kLetterRepeats - 1) * stride] |= <uint64_t>1 << i % 64
            repeats[letter] += 1


cdef int run_on_rows(
    void (*task)(void*, int64_t, Worker*) noexcept nogil, Building* job, int64_t count, threads
) except -1:
    cdef int64_t n_tasks = pieces(count, ROWS_PER_TASK)
    return run(task, job, n_tasks, team_size(threads, 200.0 * count, n_tasks), None) if count else 0


cdef class LetterIndex:
    """Of all rows, or of those at `picks`."""

    cdef Letters letters
    cdef readonly dict arrays

    def __init__(self, Kernel kernel, rows, picks, threads, report):
        cdef Building job
        job.rows = rows_of(rows, picks)
        keys = np.empty(job.rows.count, np.uint64)
        job.keys = <uint64_t*>address(keys)
        run_on_rows(key_task, &job, job.rows.count, threads)
        order = keys.argsort() if picks is None else picks[keys.argsort()]
        lengths = keys // np.uint64(int(kLetterClasses) ** int(SORTED_LETTERS))
        counts = np.bincount(lengths.astype(np.int64), minlength=N_LENGTHS)[:N_LENGTHS].tolist()
        positions = np.zeros(sum([round_up(count, 64) for count in counts]), np.int64)
        job.positions = <const int64_t*>address(positions)
        self.arrays = {"positions": positions}
        cdef int64_t length, count, n_words, first = 0, done = 0
        for length, count in enumerate(counts):
            n_words = round_up(count, 512) // 64
            shape = (kLetterRepeats + length) * kLetterClasses + 1, n_words
            if 8 * shape[0] * n_words > UINT32_MAX:  # The kernels' offsets could not reach them.
                break
            bitmaps = self.arrays[f"length {length}"] = aligned_empty(shape, np.uint64, np.zeros)
            positions[first:first + count] = order[done:done + count]
            job.strings = SameLength(<uint64_t*>address(bitmaps), n_words, first, count)
            run_on_rows(bitmap_task, &job, count, threads)
            self.letters.by_length[length] = job.strings
            first, done = first + round_up(count, 64), done + count
            if report and count:
                report(done / <double>job.rows.count)
        long_rows = self.arrays["long rows"] = np.sort(order[done:])
        self.letters.list_candidates = kernel.candidate_lister()
        self.letters.positions, self.letters.n_slots = job.positions, first
        self.letters.long_rows = <const int64_t*>address(long_rows)
        self.letters.n_long = len(long_rows)


# ---- Searching ----

cdef struct Scratch:
    uint64_t* seen
    int64_t* slots
    Mark mark
    Entry* order
    int64_t* left  # The queries that are left to a scan,
    int64_t* left_positions  # where they are stored,
    Collector* left_collectors  # and their collectors, side by side.
    int queries_to_scan  # While queries give up, the index is tried ever more rarely.
    int next_pause


cdef inline int64_t most_candidates(const Letters* letters, int64_t n_queries) noexcept nogil:
    """Beyond so many a scan is quicker, and the more so if many queries share it."""
    return 512 + letters.n_slots // (4 if n_queries < 16 else 32)


cdef void measure(
    const Letters* letters, Batch* batch, int64_t query, const int64_t* slots, int64_t count
) noexcept nogil:
    cdef const Collector* best = &batch.collectors[query]
    cdef const Rows* stored = &batch.segment.rows
    cdef int64_t[MOST_MEASURED] positions
    cdef int64_t i, at, kept = 0
    cdef Rows rows
    for i in range(count):
        positions[kept] = at = letters.positions[slots[i]]
        if is_wanted(batch, best, at) and not is_excluded(best, id_at(&batch.segment, at)):
            prefetch(letters_at(stored, at))
            kept += 1
        if kept == MOST_MEASURED or i + 1 == count:
            rows = picked(stored, positions, kept)
            scan_for(batch, &query, 1, &rows)
            kept = 0


cdef bint look_up(
    const Letters* letters, Scratch* scratch, Batch* batch, int64_t query
) noexcept nogil:
    """False if it gave up. Then the collector holds what it held, perhaps with a lower limit."""
    cdef Collector* best = &batch.collectors[query]
    cdef int64_t i, first, at = position(&batch.queries, query)
    cdef bint is_done = False
    cdef LetterSearch search = LetterSearch(
        &letters.by_length[0], letters_at(&batch.queries, at), length_at(&batch.queries, at),
        0, 1 if fills_matrix(best.type) else INFINITY, 0, scratch.seen, scratch.slots, 0,
        most_candidates(letters, batch.queries.count),
    )
    set_mark(best, &scratch.mark)
    for _ in range(MOST_ROUNDS):
        first, search.limit = search.count, best.limit.key
        if not letters.list_candidates(&batch.scanner.kernel.params, &search):
            break
        measure(letters, batch, query, search.slots + first, search.count - first)
        tighten(best)
        is_done = best.limit.key <= search.reach
        if is_done:
            break
        search.round += 1
    for i in range(search.count):
        scratch.seen[search.slots[i] // 64] = 0
    cdef double limit = best.limit.key
    if not is_done:
        rewind(best, &scratch.mark)
        if limit < best.limit.key:
            best.limit = Entry(limit, INT64_MAX)
    return is_done


cdef void scan_some(
    Scratch* scratch, const Batch* batch, const int64_t* queries, int64_t count, const Rows* rows
) noexcept nogil:
    """The kernels for strings take queries together only if they are consecutive."""
    cdef Batch some = batch[0]
    cdef int64_t i
    for i in range(count):
        scratch.left_positions[i] = position(&batch.queries, queries[i])
        scratch.left_collectors[i] = batch.collectors[queries[i]]
    some.queries = picked(&batch.queries, scratch.left_positions, count)
    some.collectors = scratch.left_collectors
    if count:
        scan_for(&some, NULL, count, rows)
    for i in range(count):
        batch.collectors[queries[i]] = scratch.left_collectors[i]


cdef bint feed(const RawSource* source, void* room, Batch* batch, Turn turn) noexcept nogil:
    cdef const Letters* letters = <const Letters*>source.structure
    cdef Scratch* scratch = <Scratch*>room
    cdef int64_t query, n_left = 0, n_done = 0, count = batch.queries.count
    cdef int64_t i
    for i in range(count):
        scratch.order[i] = Entry(key_of(&batch.queries, position(&batch.queries, i)), i)
    sort_entries(scratch.order, count)  # Then a query finds its bitmaps in the cache.
    for i in range(count):
        query = scratch.order[i].id
        if scratch.queries_to_scan:
            scratch.queries_to_scan -= 1
        elif look_up(letters, scratch, batch, query):
            scratch.next_pause = 0
            n_done += 1
            scratch.left[count - n_done] = query
            if stopped(batch.worker):
                return False
            continue
        else:
            scratch.queries_to_scan = scratch.next_pause // 8
            scratch.next_pause = min(2 * scratch.next_pause + 1, 8 * LONGEST_PAUSE)
        scratch.left[n_left] = query
        n_left += 1
    scan_some(scratch, batch, scratch.left, n_left, &batch.segment.rows)
    cdef Rows long_rows = picked(&batch.segment.rows, letters.long_rows, letters.n_long)
    scan_some(scratch, batch, scratch.left + n_left, n_done if letters.n_long else 0, &long_rows)
    return False


cdef double work_per_query(const RawSource* source, int64_t n_queries) noexcept nogil:
    return 0.1 * (source.segment.rows.width + 8) * source.segment.rows.count


cdef void* new_scratch(
    const RawSource* source, int64_t n_queries, int64_t k, Arena* arena
) noexcept nogil:
    cdef const Letters* letters = <const Letters*>source.structure
    cdef Scratch* scratch = <Scratch*>take(arena, sizeof(Scratch))
    if scratch == NULL:
        return NULL
    scratch.seen = <uint64_t*>take(arena, letters.n_slots // 8)
    scratch.slots = take_integers(arena, most_candidates(letters, 1))
    scratch.mark.entries = <Entry*>take(arena, 2 * k * sizeof(Entry))
    scratch.order = <Entry*>take(arena, n_queries * sizeof(Entry))
    scratch.left = take_integers(arena, n_queries)
    scratch.left_positions = take_integers(arena, n_queries)
    scratch.left_collectors = <Collector*>take(arena, n_queries * sizeof(Collector))
    scratch.queries_to_scan = scratch.next_pause = 0
    if scratch.seen:
        memset(scratch.seen, 0, letters.n_slots // 8)
    return scratch


cdef SourceFunctions FUNCTIONS = SourceFunctions(
    False, work_per_query, feed, NULL, new_scratch, NULL
)


cdef class LetterSource(Source):
    def __init__(self, rows, ids, LetterIndex index, *others):
        super().__init__(rows, ids, index, *others)
        self.raw.functions = &FUNCTIONS
        self.raw.structure = &index.letters
        self.raw.batch_factor = 8  # The few queries that give up share the cost of a scan.
