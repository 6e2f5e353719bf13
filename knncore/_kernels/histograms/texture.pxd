from libc.stdint cimport int64_t, uint8_t

cdef enum:
    FARTHEST_NEIGHBOUR = 2  # In pixels.
    N_TEXTURES = 6


# Some rows of an image, with up to FARTHEST_NEIGHBOUR above and below them.
cdef struct Strip:
    const double* pixels  # Red, green and blue from 0 to 255.
    int64_t top
    int64_t bottom
    int64_t height
    int64_t width
    int64_t first  # Of its records.


cdef inline const double* pixel_at(const Strip* strip, int64_t y, int64_t x) noexcept nogil:
    return strip.pixels + 3 * ((y - max(strip.top - FARTHEST_NEIGHBOUR, 0)) * strip.width + x)


cdef void describe_texture(const Strip* strip, uint8_t** out) noexcept nogil
