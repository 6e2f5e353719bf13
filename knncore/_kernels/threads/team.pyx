"""Runs tasks on threads without the GIL, while watching for Ctrl-C and reporting progress."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libcpp cimport bool as cbool

from ..._base.float_state cimport DefaultFloatState
from ..csrc cimport (
    FINISHED, NO_MEMORY, NO_THREAD, STOPPED, own_worker, run_tasks, should_stop, sleep_forever,
    stop_own_team,
)

from ..._base.resources import default_threads

cdef extern from "Python.h" nogil:
    bint Py_IsInitialized()
    void* PyGILState_GetThisThreadState()

# Work is counted in terms of a Euclidean distance. This many repay asking a helper.
cdef double WORK_PER_THREAD = 3e5


cdef int team_size(object threads, double work, int64_t n_tasks) except -1:
    cdef double useful = min(work / WORK_PER_THREAD, n_tasks, 1024)
    if useful < 2 or not Py_IsInitialized():  # During shutdown, no helper could take the GIL.
        return 1
    return min(default_threads() if threads is None else threads, <int>useful)


cdef class Watch:
    """Looks for Ctrl-C, reports progress, and keeps the first error until the team has ended."""

    cdef int finish(self, int threads) except -1:
        """Raises whatever stopped the team."""
        try:
            if self.error is not None:
                raise self.error
        finally:
            self.error = None
        if self.host.outcome == NO_MEMORY:
            raise MemoryError("The call ran out of memory. Pass fewer or smaller items at a time.")
        if self.host.outcome == NO_THREAD:
            raise RuntimeError(
                f"The system refused to start {threads} threads, for lack of memory or by a limit "
                "on processes. Pass fewer as threads=, or set KNNCORE_NUM_THREADS."
            )
        return PyErr_CheckSignals()

    cdef void keep(self, object error) noexcept:
        with cython.critical_section(self):
            if self.error is None:
                self.error = error


cdef Host unwatched() noexcept nogil:
    return Host(NULL, 0, 1, 1, FINISHED)


cdef Watch new_watch(object report):
    """`report`, unless None, is given the share of the work that is done."""
    cdef Watch watch = Watch.__new__(Watch)
    watch.host = unwatched()
    watch.host.watch = <void*>watch
    watch.report = report
    return watch


cdef void require_python() noexcept nogil:
    """Comes before a task takes the GIL, which would crash once Python has shut down."""
    if not Py_IsInitialized() and PyGILState_GetThisThreadState() == NULL:
        sleep_forever()


cdef cbool poll(void* host, int64_t tasks_done) noexcept nogil:
    require_python()
    return poll_python(<Host*>host, tasks_done)


cdef bint poll_python(Host* host, int64_t tasks_done) noexcept with gil:
    cdef DefaultFloatState state  # A callback may change it.
    state.enter()
    cdef Watch watch = <Watch>host.watch
    try:
        PyErr_CheckSignals()
        if watch.report is not None:
            watch.report(min(host.done + host.span * tasks_done / host.n_tasks, 1))
    except BaseException as error:
        watch.keep(error)
        return True
    return False


cdef bint run_for(Host* host, Task task, void* job, int64_t n_tasks, int threads) noexcept nogil:
    """False if the team was stopped."""
    host.n_tasks = n_tasks
    if host.watch:
        host.outcome = run_tasks(task, job, n_tasks, threads, poll, host)
    else:
        host.outcome = run_tasks(task, job, n_tasks, threads, NULL, host)
    return host.outcome == FINISHED


cdef bint check_in(Host* host) noexcept nogil:
    """Polls between runs, each of which may be too short to poll. False to stop."""
    return host.watch == NULL or not poll(host, 0)


cdef int run(Task task, void* job, int64_t n_tasks, int threads, object report) except -1:
    cdef Watch watch = new_watch(report)
    with nogil:
        run_for(&watch.host, task, job, n_tasks, threads)
    return watch.finish(threads)


cdef bint run_alone(Task task, void* job, int64_t n_tasks) noexcept nogil:
    """On the caller's thread, and never with the GIL. False if memory ran out."""
    return run_tasks(task, job, n_tasks, 1, NULL, NULL) == FINISHED


cdef void fail(object error) noexcept:
    """From inside a task: stops its team, and makes `run` raise the first such error."""
    (<Watch>(<Host*>stop_own_team(STOPPED)).watch).keep(error)


cdef void fail_for_memory() noexcept nogil:
    stop_own_team(NO_MEMORY)


cdef bint stopped(Worker* worker) noexcept nogil:
    return worker != NULL and should_stop(worker)


cdef bint own_team_stopped() noexcept nogil:
    """For code that is handed no worker. It takes a little longer."""
    return stopped(own_worker())
