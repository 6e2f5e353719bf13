cdef extern from "runtime/float_state.h" namespace "knncore" nogil:
    cppclass DefaultFloatState:
        void enter()
