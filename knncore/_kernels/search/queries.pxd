# Maps a batch's queries to a source's points. Each query is mapped once: if its point is needed
# early, to put the queries in spatial order, it is kept as a record until its batch comes.
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..csrc cimport Rows
from ..geometry.points cimport PointFacts, RawPointMap, map_rows, new_mapper, piece_rows
from ..memory.arena cimport Arena, take, take_doubles
from ..memory.rows cimport part
from .batch cimport MappedQueries
from .source cimport RawSource


cdef inline MappedQueries new_mapped_queries(
    const RawSource* source, int64_t n_queries, Arena* arena
) noexcept nogil:
    cdef int64_t n_values = n_queries * source.map.shape.padded
    cdef MappedQueries mapped = MappedQueries(
        new_mapper(source.map, n_queries, arena), take_doubles(arena, n_values),
        <PointFacts*>take(arena, n_queries * sizeof(PointFacts)),
        <char*>take(arena, n_queries * source.code_bytes),
    )
    if mapped.points:
        memset(mapped.points, 0, n_values * sizeof(double))  # A record has no padding.
    return mapped


cdef inline void map_queries(
    const RawSource* source, const Rows* queries, MappedQueries* mapped
) noexcept nogil:
    cdef const RawPointMap* map = source.map
    cdef Rows piece
    cdef int64_t i, first = 0
    while first < queries.count:
        piece = part(queries, first, piece_rows(map))
        map_rows(&mapped.mapper, &piece, True, mapped.points + first * map.shape.padded)
        memcpy(mapped.facts + first, mapped.mapper.facts, piece.count * sizeof(PointFacts))
        for i in range(piece.count if source.code_bytes else 0):
            source.functions.encode(
                source, mapped.mapper.lifted + i * map.lifted_padded,
                mapped.codes + (first + i) * source.code_bytes,
            )
        first += piece.count


# A record is a query's facts, then its codes, then its coordinates.
cdef inline int64_t record_bytes(const RawSource* source) noexcept nogil:
    return sizeof(PointFacts) + source.code_bytes + source.map.coordinates * sizeof(double)


cdef inline void copy_record(
    const RawSource* source, MappedQueries* mapped, int64_t i, char* record, bint to_record
) noexcept nogil:
    cdef char* codes = record + sizeof(PointFacts)
    cdef double* kept = <double*>(codes + source.code_bytes)
    cdef double* point = mapped.points + i * source.map.shape.padded
    if to_record:
        (<PointFacts*>record)[0] = mapped.facts[i]
        memcpy(codes, mapped.codes + i * source.code_bytes, source.code_bytes)
        memcpy(kept, point, source.map.coordinates * sizeof(double))
    else:
        mapped.facts[i] = (<PointFacts*>record)[0]
        memcpy(mapped.codes + i * source.code_bytes, codes, source.code_bytes)
        memcpy(point, kept, source.map.coordinates * sizeof(double))
