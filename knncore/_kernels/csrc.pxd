# Declarations of the headers in csrc/, which explain them.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp cimport bool as cbool


cdef extern from "kernels.h" namespace "knncore" nogil:
    enum Dtype:
        FLOAT64
        FLOAT32
        OPAQUE

    const char* name_of(Dtype)
    int64_t size_of(Dtype)
    double widened_value(const void*, Dtype, int64_t)

    ctypedef struct Rows:
        const void* values
        const void* end
        Dtype dtype
        int64_t width
        int64_t first
        int64_t count
        const int64_t* picks
        const int64_t* offsets

    ctypedef struct Params:
        double[3] constants
        const double* weights
        const double* spans
        void* host
        double sign

    ctypedef struct Packed:
        double* values
        double* squares
        int64_t count
        int64_t width

    ctypedef struct MeasureKernels:
        const char* name
        void (*prepare)(const Params*, double*, int64_t) noexcept nogil
        void (*pack)(const Rows*, int, Packed*) noexcept nogil
        cbool (*tile)(const Params*, const Packed*, const Packed*, double*, int64_t) noexcept nogil
        void (*line)(const Params*, const double*, const Rows*, double*) noexcept nogil

    ctypedef struct MeasureTable:
        const MeasureKernels* kernels
        int count

    ctypedef struct Outlet:
        double* matrix
        int64_t stride
        const double* limits
        void (*offer)(void*, int64_t, int64_t, double) noexcept nogil
        void* context
        cbool (*stopped)(void*) noexcept nogil
        void* worker

    ctypedef int64_t (*Compare)(
        const Params*, const Rows*, const Rows*, const Outlet*
    ) noexcept nogil

    enum:
        kLetterClasses
        kLetterRepeats
        kLongestIndexed

    ctypedef struct SameLength:
        uint64_t* bitmaps
        int64_t n_words
        int64_t first
        int64_t count

    ctypedef struct LetterSearch:
        const SameLength* by_length
        const uint32_t* query
        int64_t length
        double limit
        double round
        double reach
        uint64_t* seen
        int64_t* slots
        int64_t count
        int64_t room

    ctypedef cbool (*ListCandidates)(const Params*, LetterSearch*) noexcept nogil

    ctypedef struct ItemKernel:
        const char* layout
        const char* name
        Compare compare
        ListCandidates list_candidates

    ctypedef struct ItemTable:
        const ItemKernel* kernels
        int count

    ctypedef struct CodeShape:
        int64_t padded
        int64_t stored
        int64_t probe_bytes

    ctypedef struct Extent:
        double length
        double step

    ctypedef struct Rounding:
        double residual
        double outside
        double squares

    ctypedef struct Probe:
        const void* codes
        double floor
        double rise

    ctypedef struct Hit:
        int32_t row
        int32_t score

    ctypedef struct Sweep:
        const CodeShape* shape
        const uint8_t* codes
        const uint16_t* ranks
        int64_t count
        const Probe* probes
        int n_probes
        Hit* hits
        int64_t* n_hits

    ctypedef struct CodeKernels:
        const char* instruction
        int panel_rows
        int max_probes
        void (*shape)(int64_t, CodeShape*) noexcept nogil
        void (*extent)(const CodeShape*, const double*, const double*, Extent*) noexcept nogil
        void (*round)(
            const CodeShape*, const double*, const double*, double, int8_t*, Rounding*
        ) noexcept nogil
        double (*box_gap)(const double*, const double*, const double*, int64_t) noexcept nogil
        void (*store_row)(const CodeShape*, const int8_t*, int64_t, uint8_t*) noexcept nogil
        void (*store_probe)(const CodeShape*, const int8_t*, void*) noexcept nogil
        void (*sweep)(const Sweep*) noexcept nogil

    const int kFineUnit

    ctypedef struct FineKernels:
        double (*round)(const double*, int64_t, int8_t*, Rounding*) noexcept nogil
        void (*dots)(const int8_t*, const int8_t*, int64_t, Hit*, int64_t) noexcept nogil

    enum:
        kInt16Chunk
        kInt16Norm
        kInt16Queries

    ctypedef struct Int16Point:
        double squares
        double step

    ctypedef struct Int16Sweep:
        const int16_t* codes
        const Int16Point* points
        int64_t count
        int64_t stride
        int16_t* probes
        int64_t n_probes
        double* squares
        double* steps
        double* limits
        double shrink
        double slack
        double* bounds
        uint64_t* kept

    enum Norm:
        MANHATTAN
        EUCLIDEAN
        CHEBYSHEV

    enum:
        kLeafRows
        kMostTracked

    ctypedef struct Target:
        const double* point
        const double* periods
        int64_t coordinates

    ctypedef struct TreeKernels:
        uint32_t (*leaf_gaps)(const Target*, const void*, double, double*) noexcept nogil
        double (*box_gap)(const Target*, const void*) noexcept nogil
        double (*farthest_gap)(const Target*, const void*) noexcept nogil

    enum:
        kGridOverrun
        kGridSteps
        kMostRanked

    ctypedef struct Grid:
        const float* coordinates
        int64_t stride
        const int32_t* ranks
        const int32_t* positions
        const uint32_t* cells
        const int32_t* starts
        int64_t[3] counts
        cbool[3] is_periodic
        float[9] turns
        float squared_reach

    ctypedef struct KeyAndId:
        pass

    ctypedef struct EvenBins:
        double low
        double high
        double count
        double scale
        double step
        const double* edges
        double stride
        int64_t below
        int64_t above
        int64_t missing

    ctypedef struct Projection:
        const double* points
        int64_t count
        int64_t width
        const double* axes
        int64_t n_groups
        double* out
        int64_t stride

    ctypedef struct KernelTable:
        const char* isa
        const MeasureTable* measures
        const ItemTable* items
        int query_panel
        int row_panel
        void (*widen)(const Rows*, double*, int64_t) noexcept nogil
        int64_t (*first_beyond)(const void*, Dtype, int64_t, double) noexcept nogil
        int64_t (*within)(const void*, Dtype, int64_t, double, double, int32_t*) noexcept nogil
        void (*rescale)(double*, int64_t, double, double, const double*) noexcept nogil
        double (*sum_squares)(const double*, int64_t) noexcept nogil
        void (*grow_box)(const double*, double*, double*, int64_t) noexcept nogil
        void (*project)(const Projection*) noexcept nogil
        const CodeKernels* euclidean_codes
        const CodeKernels* manhattan_codes
        FineKernels fine
        void (*encode_int16)(
            const Rows*, const double*, int16_t*, int64_t, Int16Point*
        ) noexcept nogil
        void (*sweep_int16)(const Int16Sweep*) noexcept nogil
        int lanes
        TreeKernels (*tree_kernels)(Norm, cbool, Dtype) noexcept nogil
        void (*track)(double*, int64_t, const double*, int64_t) noexcept nogil
        int64_t (*later_neighbours)(const Grid*, int64_t, int64_t*) noexcept nogil
        void (*sort_few)(KeyAndId*, int64_t) noexcept nogil
        void (*add_even_offsets)(
            const EvenBins*, const char*, int64_t, int64_t, int64_t*
        ) noexcept nogil

    const KernelTable* supported_table(int)
    const char* compiler_name()


cdef extern from "runtime/team.h" namespace "knncore" nogil:
    ctypedef struct Worker:
        int index

    ctypedef void (*Task)(void*, int64_t, Worker*) noexcept nogil
    ctypedef cbool (*Poll)(void*, int64_t) noexcept nogil

    enum Outcome:
        FINISHED
        STOPPED
        NO_MEMORY
        NO_THREAD

    Outcome run_tasks(Task, void*, int64_t, int, Poll, void*)
    cbool should_stop(Worker*)
    Worker* own_worker()
    void sleep_forever()
    void* stop_own_team(Outcome)


cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void*, ...)
    int lowest_bit "__builtin_ctzll"(uint64_t)
    int count_bits "__builtin_popcountll"(uint64_t)
