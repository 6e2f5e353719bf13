from libc.stdint cimport int64_t

from ..csrc cimport Outcome, Task, Worker


# The caller, to whom a team reports.
cdef struct Host:
    void* watch  # NULL for compiled callers, which get no reports and no Ctrl-C.
    double done  # The share of all work that came before the next tasks.
    double span  # The share that they are.
    int64_t n_tasks
    Outcome outcome


cdef class Watch:
    cdef Host host
    cdef object report
    cdef object error

    cdef int finish(self, int threads) except -1
    cdef void keep(self, object error) noexcept


cdef Watch new_watch(object report)
cdef Host unwatched() noexcept nogil
cdef bint run_for(Host* host, Task task, void* job, int64_t n_tasks, int threads) noexcept nogil
cdef bint check_in(Host* host) noexcept nogil
cdef int team_size(object threads, double work, int64_t n_tasks) except -1
cdef int run(Task task, void* job, int64_t n_tasks, int threads, object report) except -1
cdef bint run_alone(Task task, void* job, int64_t n_tasks) noexcept nogil
cdef void require_python() noexcept nogil
cdef void fail(object error) noexcept
cdef void fail_for_memory() noexcept nogil
cdef bint stopped(Worker* worker) noexcept nogil
cdef bint own_team_stopped() noexcept nogil
