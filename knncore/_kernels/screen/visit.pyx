"""Takes a batch of queries through a screen: each to its own region first, then all to the rest."""

from ..memory.arena cimport take, take_doubles, take_integers
from ..search.batch cimport scan_for
from ..selection.collector cimport tighten
from ..csrc cimport MANHATTAN, Probe, Rows, Sweep
from ..selection.ordering cimport sort_entries
from ..memory.rows cimport part, picked
from ..memory.sizes cimport round_up
from ..threads.team cimport stopped
from .bounds cimport Block, Bound, bar
from .codes cimport round_fine
from .regions cimport distance_to, region_of
from .rescore cimport list_capacity, settle_all, take_hits
from .query cimport block_bound, gap_to_box, gap_to_shell, make_probe, update_reach
from ..geometry.points cimport Map, new_placer, piece_rows, place

cdef enum:
    LONGEST_PAUSE = 32  # Blocks.


cdef int64_t bytes_per_seeker(const Codes* codes, int64_t k) noexcept nogil:
    cdef const Map* map = codes.map
    return (
        sizeof(Seeker) + map.shape.padded * sizeof(double) + map.shape.probe_bytes
        + codes.fine_stride + 2 * list_capacity(k) * sizeof(Entry)
    )


cdef Visitor new_visitor(
    const Codes* codes, int64_t most_queries, int64_t k, Arena* arena
) noexcept nogil:
    cdef const Map* map = codes.map
    cdef Visitor visitor
    visitor.codes = codes
    visitor.placer = new_placer(map, most_queries, arena)
    visitor.seekers = <Seeker*>take(arena, most_queries * sizeof(Seeker))
    visitor.points = take_doubles(arena, most_queries * map.shape.padded)
    visitor.probes = <char*>take(arena, most_queries * map.shape.probe_bytes)
    visitor.fine_codes = <int8_t*>take(arena, most_queries * codes.fine_stride)
    visitor.lists = <Entry*>take(arena, most_queries * 2 * list_capacity(k) * sizeof(Entry))
    visitor.rounded = <int8_t*>take(arena, map.shape.padded)
    visitor.hits = <Hit*>take(arena, map.kernels.max_probes * codes.largest_block * sizeof(Hit))
    visitor.sweeping = <Seeker**>take(arena, most_queries * sizeof(Seeker*))
    visitor.scanning = take_integers(arena, most_queries)
    visitor.route = <Entry*>take(arena, codes.tree.n_nodes * sizeof(Entry))
    return visitor


cdef void start_seekers(Visitor* visitor, Batch* batch) noexcept nogil:
    cdef const Codes* codes = visitor.codes
    cdef const Map* map = codes.map
    cdef Seeker* seeker
    cdef Rows piece
    cdef int64_t query, i
    for query in range(batch.queries.count):
        i = query % piece_rows(map)
        if i == 0:
            piece = part(&batch.queries, query, piece_rows(map))
            place(&visitor.placer, &piece, True, visitor.points + query * map.shape.padded)
        seeker = &visitor.seekers[query]
        seeker.query = query
        seeker.best = &batch.collectors[query]
        seeker.point = visitor.points + query * map.shape.padded
        seeker.probe = visitor.probes + query * map.shape.probe_bytes
        seeker.promising = visitor.lists + query * 2 * list_capacity(seeker.best.k)
        seeker.waiting = seeker.promising + list_capacity(seeker.best.k)
        seeker.length = visitor.placer.lengths[i]
        seeker.drift = visitor.placer.drifts[i]
        seeker.home = region_of(codes.tree, seeker.point)
        seeker.region = -1
        seeker.seen = seeker.n_waiting = seeker.n_promising = seeker.blocks_to_scan = 0
        seeker.next_pause = seeker.slack = 0
        if codes.fine:
            seeker.fine_codes = visitor.fine_codes + query * codes.fine_stride
            seeker.fine = round_fine(
                map, visitor.placer.lifted + i * map.lifted_padded, seeker.fine_codes
            )
        update_reach(seeker, map)


cdef void scan_slots(
    const Codes* codes, Batch* batch, const int64_t* queries, int64_t n_queries, int64_t first,
    int64_t count,
) noexcept nogil:
    cdef Rows rows = picked(&batch.members.rows, codes.positions + first, count)
    scan_for(batch, queries, n_queries, &rows)


cdef void after_scan(const Codes* codes, Seeker* seeker) noexcept nogil:
    if seeker.blocks_to_scan == 0:
        tighten(seeker.best)
        update_reach(seeker, codes.map)


cdef int64_t sweep_block(
    Visitor* visitor, Batch* batch, const Block* block, Seeker** seekers, int n_seekers,
    int64_t n_scanning,
) noexcept nogil:
    """Lists for a scan those seekers that keep too many rows, and returns the new length."""
    cdef const Codes* codes = visitor.codes
    cdef const Map* map = codes.map
    cdef Probe[MOST_PROBES] probes
    cdef Bound[MOST_PROBES] bounds
    cdef int64_t[MOST_PROBES] n_hits
    cdef Sweep sweep = Sweep(
        &map.shape, NULL, NULL, 0, &probes[0], n_seekers, visitor.hits, &n_hits[0]
    )
    cdef Seeker* seeker
    cdef int64_t i, slot = block.first, end = block.first + block.count
    while slot < end and n_seekers:
        sweep.count = end - slot
        for i in range(n_seekers):
            seeker = seekers[i]
            bounds[i] = block_bound(seeker, map, block)
            bar(&bounds[i], map.norm == MANHATTAN, block, seeker.reach, &probes[i])
            probes[i].codes = seeker.probe
            # A reach that rests on few rows is loose, so it is not used for many more.
            if 3 * seeker.seen < 2 * sweep.count:
                sweep.count = min(sweep.count, round_up(
                    max(seeker.seen, 64 + 2 * seeker.best.k), map.kernels.panel_rows
                ))
        sweep.codes = codes.panels + slot * map.shape.stored
        sweep.ranks = codes.ranks + slot
        sweep.n_probes = n_seekers
        map.kernels.sweep(&sweep)
        n_seekers = 0
        for i in range(sweep.n_probes):
            seeker = seekers[i]
            if not keeps_too_many(codes, seeker, n_hits[i], sweep.count):
                seeker.next_pause = 0
                if n_hits[i]:
                    take_hits(
                        batch, codes, seeker, &bounds[i], slot, visitor.hits + i * sweep.count,
                        n_hits[i],
                    )
            elif sweep.count == block.count or (seeker.next_pause and n_hits[i] == sweep.count):
                # Queries scan far faster together, so one that keeps failing waits for the others.
                seeker.blocks_to_scan = seeker.next_pause if sweep.count == block.count else 0
                seeker.next_pause = min(4 * seeker.next_pause + 3, <int>LONGEST_PAUSE)
                seeker.scan_from = slot
                seeker.seen += end - slot
                visitor.scanning[n_scanning] = seeker.query
                n_scanning += 1
                continue
            else:
                seeker.next_pause = max(seeker.next_pause, 3)
                scan_slots(codes, batch, &seeker.query, 1, slot, sweep.count)
                after_scan(codes, seeker)
            seeker.seen += sweep.count
            seekers[n_seekers] = seeker
            n_seekers += 1
        slot += sweep.count
    return n_scanning


cdef inline bint keeps_too_many(
    const Codes* codes, const Seeker* seeker, int64_t n_hits, int64_t n_rows
) noexcept nogil:
    """Whether a scan would be quicker, and more rows seen are unlikely to change that."""
    cdef int64_t tenths = 9 if codes.fine else 4
    return 10 * n_hits > tenths * n_rows and seeker.seen > 8 * seeker.best.k


cdef void scan_listed(
    Visitor* visitor, Batch* batch, const Block* block, int64_t count
) noexcept nogil:
    """Neighbours in the list that have the same rows left share a scan."""
    cdef const int64_t* queries = visitor.scanning
    cdef int64_t i, slot, first = 0, end = block.first + block.count
    for i in range(1, count + 1):
        slot = visitor.seekers[queries[first]].scan_from
        if i == count or visitor.seekers[queries[i]].scan_from != slot:
            scan_slots(visitor.codes, batch, queries + first, i - first, slot, end - slot)
            first = i
    for i in range(count):
        after_scan(visitor.codes, &visitor.seekers[queries[i]])


cdef void visit_block(
    Visitor* visitor, Batch* batch, int64_t number, Seeker* seekers, int64_t n_seekers, bint at_home
) noexcept nogil:
    cdef const Codes* codes = visitor.codes
    cdef const Block* block = &codes.blocks[number]
    cdef Seeker* seeker
    cdef int64_t i, n_sweeping = 0, n_scanning = 0
    for i in range(n_seekers):
        seeker = &seekers[i]
        if (seeker.home == block.region) != at_home:
            continue
        if codes.box_width and gap_to_box(seeker, codes, number) > seeker.reach:
            continue
        if gap_to_shell(seeker, codes, block) > seeker.reach:
            continue
        if seeker.blocks_to_scan:
            seeker.blocks_to_scan -= 1
            seeker.scan_from = block.first
            visitor.scanning[n_scanning] = seeker.query
            n_scanning += 1
        else:
            make_probe(seeker, codes, block, visitor.rounded)
            visitor.sweeping[n_sweeping] = seeker
            n_sweeping += 1

    cdef int group = codes.map.kernels.max_probes
    i = 0
    while i < n_sweeping:
        n_scanning = sweep_block(
            visitor, batch, block, visitor.sweeping + i, min(group, n_sweeping - i), n_scanning
        )
        i += group
        if i % (8 * group) == 0 and stopped(batch.worker):
            return

    scan_listed(visitor, batch, block, n_scanning)


cdef void visit_region(
    Visitor* visitor, Batch* batch, int64_t region, Seeker* seekers, int64_t n_seekers,
    bint at_home, int64_t share, int64_t n_shares,
) noexcept nogil:
    cdef const int64_t* ends = visitor.codes.block_ends
    cdef int64_t number
    for number in range(ends[region - 1] if region else 0, ends[region]):
        if number % n_shares == share:
            if stopped(batch.worker):
                return
            visit_block(visitor, batch, number, seekers, n_seekers, at_home)


cdef int64_t plan_route(Visitor* visitor, const Seeker* typical) noexcept nogil:
    """Lists the regions that have rows, nearest first."""
    cdef const Codes* codes = visitor.codes
    cdef int64_t region, count = 0
    for region in range(codes.tree.n_nodes):
        if codes.block_ends[region] > (codes.block_ends[region - 1] if region else 0):
            visitor.route[count] = Entry(distance_to(codes.tree, typical.point, region), region)
            count += 1
    sort_entries(visitor.route, count)
    return count


cdef void visit(Visitor* visitor, Batch* batch, int64_t share, int64_t n_shares) noexcept nogil:
    """Offers the batch every row that can matter, of every `n_shares`-th block."""
    cdef Seeker* seekers = visitor.seekers
    cdef int64_t i, first = 0, count = batch.queries.count
    start_seekers(visitor, batch)
    for i in range(1, count + 1):
        if i == count or seekers[i].home != seekers[first].home:
            visit_region(
                visitor, batch, seekers[first].home, seekers + first, i - first, True, share,
                n_shares,
            )
            first = i
    for i in range(plan_route(visitor, &seekers[count // 2])):
        visit_region(visitor, batch, visitor.route[i].id, seekers, count, False, share, n_shares)
    for i in range(count):
        if i % 8 == 7 and stopped(batch.worker):
            return
        settle_all(batch, visitor.codes, &seekers[i])
