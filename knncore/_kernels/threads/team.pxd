from libc.stdint cimport int64_t

from ..csrc cimport Task, Worker


cdef int team_size(object threads, double work, int64_t n_tasks) except -1
cdef int run(Task task, void* job, int64_t n_tasks, int threads, object report) except -1
cdef bint run_alone(Task task, void* job, int64_t n_tasks) noexcept nogil
cdef void require_python() noexcept nogil
cdef void fail(object error) noexcept
cdef void fail_for_memory() noexcept nogil
cdef bint stopped(Worker* worker) noexcept nogil
cdef bint own_team_stopped() noexcept nogil
