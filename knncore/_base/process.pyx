"""What must be undone however a call ends. Ctrl-C can cut into Python's `finally`, but not this."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t

from .float_state cimport DefaultFloatState

from _thread import allocate_lock

cdef extern from *:
    """
    #ifdef _WIN32
    #include <process.h>
    #else
    #include <unistd.h>
    #endif
    """
    int getpid()


def call_in_default_float_state(function, tuple args, dict kwargs):
    cdef DefaultFloatState state
    state.enter()
    return function(*args, **kwargs)


cdef class Lock:
    """Held only for the length of a call. In a forked child it is free, whoever had it."""

    cdef object lock
    cdef int process
    cdef int64_t owner

    @property
    @cython.critical_section
    def is_held(self):
        return self.process == getpid() and self.lock.locked()

    @cython.critical_section
    cdef object own_lock(self):
        if self.process != getpid():
            lock = allocate_lock()
            if self.process != getpid():  # Allocating may have let another thread in.
                self.lock, self.process, self.owner = lock, getpid(), 0
        return self.lock

    def run(self, work, bint wait=True):
        """Returns `work()`. Unless it may `wait`, it skips the work if the lock is held."""
        lock = self.own_lock()
        if wait and self.owner == PyThread_get_thread_ident():
            raise RuntimeError("An update cannot start inside another update of the same rows.")
        while not lock.acquire(True, 0.05 if wait else 0):
            if not wait:
                return None
            PyErr_CheckSignals()  # On Windows, Ctrl-C does not end the wait for a lock.
        self.owner = PyThread_get_thread_ident()
        try:
            return work()
        finally:
            self.owner = 0
            lock.release()
