"""Describes each pixel of an image by its colour, its texture and its position."""

from libc.math cimport M_PI, atan2, sqrt
from libc.stdint cimport int64_t, uint8_t

from ..csrc cimport Worker
from ..memory.rows cimport address
from ..threads.team cimport run, team_size
from .texture cimport FARTHEST_NEIGHBOUR, N_TEXTURES, Strip, describe_texture, pixel_at

import numpy as np

from .texture import FEATURES as TEXTURES

FEATURES = (
    "hue", "saturation", "value", "gradient", "direction", "x", "y", "radius", "red-green",
    "blue-yellow", *TEXTURES,
)
REACH = FARTHEST_NEIGHBOUR

cdef enum:
    HUE, SATURATION, VALUE, GRADIENT, DIRECTION, X, Y, RADIUS, RED_GREEN, BLUE_YELLOW, N_FEATURES


cdef struct Describing:
    const Strip* strips
    double* out[N_FEATURES]  # NULL for one that is not wanted.
    uint8_t* textures[N_TEXTURES]  # All NULL, or none.


cdef inline double grey_at(const Strip* strip, int64_t y, int64_t x) noexcept nogil:
    cdef const double* rgb = pixel_at(strip, y, x)
    return (rgb[0] + rgb[1] + rgb[2]) / 3


cdef inline double hue_of(const double* rgb, double peak, double chroma) noexcept nogil:
    if chroma == 0:
        return 0
    if peak == rgb[0]:
        return 60 * (rgb[1] - rgb[2]) / chroma + (360 if rgb[1] < rgb[2] else 0)
    if peak == rgb[1]:
        return 60 * (rgb[2] - rgb[0]) / chroma + 120
    return 60 * (rgb[0] - rgb[1]) / chroma + 240


cdef void strip_task(void* context, int64_t task, Worker* worker) noexcept nogil:
    cdef const Describing* job = <Describing*>context
    cdef const Strip* strip = &job.strips[task]
    cdef int64_t x, y, left, right, up, down, feature, record = strip.first
    cdef double[N_FEATURES] found
    cdef const double* rgb
    cdef double peak, chroma, across, downward, across_centre, down_centre
    if job.textures[0]:
        describe_texture(strip, <uint8_t**>job.textures)
    for y in range(strip.top, strip.bottom):
        up, down = max(y - 1, 0), min(y + 1, strip.height - 1)
        for x in range(strip.width):
            rgb, left, right = pixel_at(strip, y, x), max(x - 1, 0), min(x + 1, strip.width - 1)
            peak = max(rgb[0], rgb[1], rgb[2])
            chroma = peak - min(rgb[0], rgb[1], rgb[2])
            across = (grey_at(strip, y, right) - grey_at(strip, y, left)) / max(right - left, 1)
            downward = (grey_at(strip, down, x) - grey_at(strip, up, x)) / max(down - up, 1)
            found[HUE] = hue_of(rgb, peak, chroma)
            found[SATURATION] = chroma / peak if peak else 0
            found[VALUE] = peak / 255
            found[GRADIENT] = sqrt(across * across + downward * downward)
            found[X] = (x + 0.5) / strip.width
            found[Y] = (y + 0.5) / strip.height
            found[RED_GREEN] = rgb[0] - rgb[1]
            found[BLUE_YELLOW] = rgb[2] - (rgb[0] + rgb[1]) / 2
            if job.out[RADIUS]:
                across_centre, down_centre = found[X] - 0.5, found[Y] - 0.5
                found[RADIUS] = sqrt(across_centre * across_centre + down_centre * down_centre)
            if job.out[DIRECTION]:
                found[DIRECTION] = atan2(downward, across) * (180 / M_PI)
                found[DIRECTION] += 180 * (found[DIRECTION] < 0) - 180 * (found[DIRECTION] >= 180)
            for feature in range(N_FEATURES):
                if job.out[feature]:
                    job.out[feature][record] = found[feature]
            record += 1


def describe(strips, names, threads):
    """A column for each named feature. A strip is (float64 pixels, top, bottom, full height)."""
    room = np.empty(len(strips) * sizeof(Strip), np.uint8)
    cdef Strip* listed = <Strip*>address(room)
    cdef int64_t i, n_records = 0
    for i, (pixels, top, bottom, height) in enumerate(strips):
        listed[i] = Strip(
            <const double*>address(pixels), top, bottom, height, pixels.shape[1], n_records
        )
        n_records += (bottom - top) * pixels.shape[1]
    columns = {name: np.empty(n_records) for name in names if name not in TEXTURES}
    if any([name in TEXTURES for name in names]):
        columns |= {name: np.empty(n_records, np.uint8) for name in TEXTURES}
    cdef Describing job
    job.strips = listed
    for i, name in enumerate(FEATURES[:N_FEATURES]):
        job.out[i] = <double*>address(columns.get(name))
    for i, name in enumerate(TEXTURES):
        job.textures[i] = <uint8_t*>address(columns.get(name))
    run(strip_task, &job, len(strips), team_size(threads, 200.0 * n_records, len(strips)), None)
    return [columns[name] for name in names]
