"""What must be undone however a call ends. Ctrl-C can cut into Python's `finally`, but not this."""

from cpython.pythread cimport PyThread_get_thread_ident
from posix.types cimport pid_t
from posix.unistd cimport getpid

from .float_state cimport DefaultFloatState

from _thread import allocate_lock


def call_in_default_float_state(function, tuple args, dict kwargs):
    cdef DefaultFloatState state
    state.enter()
    return function(*args, **kwargs)


cdef class Lock:
    """Held only for the length of a call. In a forked child it is free, whoever had it."""

    cdef object lock
    cdef pid_t process
    cdef long owner

    @property
    def is_held(self):
        return self.process == getpid() and self.lock.locked()

    def run(self, work, bint wait=True):
        """Returns `work()`. Unless it may `wait`, it skips the work if the lock is held."""
        if self.process != getpid():
            lock = allocate_lock()
            self.lock, self.process, self.owner = lock, getpid(), 0
        lock = self.lock
        if wait and self.owner == PyThread_get_thread_ident():
            raise RuntimeError("An update cannot start inside another update of the same rows.")
        if not lock.acquire(wait):
            return None
        self.owner = PyThread_get_thread_ident()
        try:
            return work()
        finally:
            self.owner = 0
            lock.release()
