"""Compares each pixel with eight around it: local binary patterns (Ojala et al., 1996).

The eight lie on a square, and the image's edge repeats outwards. Colours are rounded to 8-bit
levels. Grey is held three times over and blue-yellow twice, so that they are whole too.
"""

from libc.stdint cimport int16_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from ..memory.sizes cimport clamp, pieces
from ..threads.team cimport fail_for_memory

cdef enum:
    BLOCK = 64  # Pixels.

FEATURES = (
    "fine pattern", "coarse pattern", "ternary pattern", "contrast", "red-green contrast",
    "blue-yellow contrast",
)


cdef inline void set_ring(int64_t* steps, int64_t radius, int64_t stride) noexcept nogil:
    """Clockwise from the top left."""
    cdef int[8] down = [-1, -1, -1, 0, 1, 1, 1, 0]
    cdef int i
    for i in range(8):
        steps[i] = radius * (down[i] * stride + down[(i + 2) % 8])


cdef inline void store(const int16_t* values, int64_t count, uint8_t* out) noexcept nogil:
    cdef int64_t x
    for x in range(count):
        out[x] = min(values[x], 255)


cdef void patterns(
    const int16_t* line, int64_t count, const int64_t* ring, int16_t threshold, uint8_t* out
) noexcept nogil:
    """A bit for each neighbour that is higher by the threshold or more."""
    cdef int16_t[BLOCK] bits
    cdef int64_t i, x
    memset(bits, 0, sizeof(bits))
    for i in range(7, -1, -1):
        for x in range(count):
            bits[x] += bits[x] + (<int16_t>(line[ring[i] + x] - line[x]) >= threshold)
    store(bits, count, out)


cdef void ternary_patterns(
    const int16_t* line, int64_t count, const int64_t* ring, int16_t threshold, uint8_t* out
) noexcept nogil:
    """A digit for the pixels above, right, below and left: lower by the threshold, or higher."""
    cdef int16_t[BLOCK] digits
    cdef int16_t difference, negative = -threshold
    cdef int64_t i, x
    memset(digits, 0, sizeof(digits))
    for i in range(7, 0, -2):
        for x in range(count):
            difference = line[ring[i] + x] - line[x]
            digits[x] = 3 * digits[x] + (difference > negative) + (difference >= threshold)
    store(digits, count, out)


cdef void contrasts(
    const int16_t* line, int64_t count, const int64_t* ring, int16_t multiple, uint8_t* out
) noexcept nogil:
    """The mean size of the differences, in whole levels."""
    cdef int16_t[BLOCK] total
    cdef int16_t difference, inverse = 65535 // (8 * multiple) + 1
    cdef int64_t i, x
    memset(total, 0, sizeof(total))
    for i in range(8):
        for x in range(count):
            difference = line[ring[i] + x] - line[x]
            total[x] += max(difference, <int16_t>-difference)
    for x in range(count):
        total[x] = total[x] * inverse >> 16  # The quotient, for any total that occurs.
    store(total, count, out)


cdef void describe_texture(const Strip* strip, uint8_t** out) noexcept nogil:
    """`out` has a column for each of FEATURES."""
    cdef int64_t pad = FARTHEST_NEIGHBOUR, width = strip.width, stride = width + 2 * pad
    cdef int64_t i, x, y, at, block, count
    cdef int64_t size = (strip.bottom - strip.top + 2 * pad) * stride
    cdef int16_t* channels = <int16_t*>malloc(3 * size * sizeof(int16_t))
    cdef int16_t red, green, blue
    cdef const int16_t* line
    cdef const double* rgb
    cdef int64_t[2][8] rings
    if channels == NULL:
        fail_for_memory()
        return
    for y in range(size // stride):
        for x in range(stride):
            at = clamp(strip.top + y - pad, 0, strip.height - 1)
            rgb, at = pixel_at(strip, at, clamp(x - pad, 0, width - 1)), y * stride + x
            red, green = <int16_t>(rgb[0] + 0.5), <int16_t>(rgb[1] + 0.5)
            blue = <int16_t>(rgb[2] + 0.5)
            channels[at] = red + green + blue
            channels[size + at] = red - green
            channels[2 * size + at] = 2 * blue - red - green
    for i in range(2):
        set_ring(rings[i], 1 + i, stride)
    for y in range(strip.bottom - strip.top):
        for block in range(pieces(width, BLOCK)):
            x, count = block * BLOCK, min(width - block * BLOCK, <int64_t>BLOCK)
            line, at = channels + (y + pad) * stride + pad + x, strip.first + y * width + x
            patterns(line, count, rings[0], 3 * 8, out[0] + at)
            patterns(line, count, rings[1], 3 * 16, out[1] + at)
            ternary_patterns(line, count, rings[0], 3 * 4, out[2] + at)
            for i in range(3):
                contrasts(line + i * size, count, rings[0], i if i else 3, out[3 + i] + at)
    free(channels)
