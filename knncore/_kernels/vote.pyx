"""Turns neighbours into predictions. Each row of a matrix is one query's, nearest first."""

from libc.math cimport INFINITY, exp, frexp, ldexp
from libc.stdint cimport int64_t

from .memory.rows cimport address, new_doubles

import numpy as np


cdef inline double unit_for(double value) noexcept nogil:
    """A power of two that brings `value` near 1. It changes no ratio."""
    cdef int exponent
    frexp(value, &exponent)
    return ldexp(1, -max(exponent, -1000))


cdef inline bint has_say(const double* distance, const double* prior, int64_t j) noexcept nogil:
    return distance[j] < INFINITY and (prior == NULL or prior[j] > 0)


cdef void fall_off(
    const double* distance, const double* prior, int power, int64_t k, double* weight
) noexcept nogil:
    cdef int64_t j = 0
    while j + 1 < k and not has_say(distance, prior, j):
        j += 1
    cdef double scaled, nearest = distance[j], unit = unit_for(nearest) if power else 1
    for j in range(k):
        if not has_say(distance, prior, j):
            weight[j] = 0
        elif power == 0:
            weight[j] = 1
        elif nearest == 0:
            weight[j] = distance[j] == 0
        else:
            scaled = distance[j] * unit
            weight[j] = 1 / (scaled if power == 1 else scaled * scaled)


cdef void level(int64_t k, double* weight) noexcept nogil:
    """Keeps sums of the weights in range. Infinite weights share everything."""
    cdef int64_t j
    cdef double largest = 0
    for j in range(k):
        largest = max(largest, weight[j])
    cdef double unit = unit_for(largest)
    for j in range(k):
        weight[j] = weight[j] == INFINITY if largest == INFINITY else weight[j] * unit


def weights_of(distances, int power, priors=None, given=None):
    """Weights in proportion to `priors`, and to `given` or else 1 / distance ** power.

    Also returns whether each query's are all 0.
    """
    cdef int64_t i, j, n = distances.shape[0], k = distances.shape[1]
    weights, voteless = new_doubles(n, k), np.ones(n, bool)
    cdef const double* distance = <const double*>address(distances)
    cdef const double* prior = <const double*>address(priors)
    cdef const double* raw = <const double*>address(given)
    cdef double* weight = <double*>address(weights)
    cdef char* none = <char*>address(voteless)
    with nogil:
        for i in range(n):
            if raw:
                for j in range(k):
                    weight[j] = raw[i * k + j] if has_say(distance, prior, j) else 0
                level(k, weight)
            else:
                fall_off(distance, prior, power, k, weight)
            if prior:
                for j in range(k):
                    weight[j] *= prior[j]
                level(k, weight)
                prior += k
            for j in range(k):
                none[i] &= weight[j] == 0
            distance += k
            weight += k
    return weights, voteless


def gaussian_weights(distances):
    """exp(-d^2 / 2 w^2), where w is the row's last finite distance. NumPy's exp differs by CPU."""
    cdef int64_t i, j, n = distances.shape[0], k = distances.shape[1]
    weights = new_doubles(n, k)
    cdef const double* distance = <const double*>address(distances)
    cdef double* weight = <double*>address(weights)
    cdef double width, share
    with nogil:
        for i in range(n):
            width = 0
            for j in range(i * k, (i + 1) * k):
                width = distance[j] if distance[j] < INFINITY else width
            for j in range(i * k, (i + 1) * k):
                share = distance[j] / width if width else 0
                weight[j] = exp(-share * share / 2)
    return weights


def vote(classes, weights, int64_t n_classes, bint ties_to_nearest, shares=None):
    """Each row's winning class. Also fills `shares`, a zeroed matrix with a column for each class.

    The winner is chosen among the shares themselves, so that it always has the largest.
    """
    cdef int64_t i, j, winner, n = classes.shape[0], k = classes.shape[1]
    winners, scratch = np.empty(n, np.int64), np.zeros(n_classes)
    cdef const int64_t* voted = <const int64_t*>address(classes)
    cdef const double* weight = <const double*>address(weights)
    cdef int64_t* out = <int64_t*>address(winners)
    cdef double* sums = <double*>address(scratch)
    cdef double* out_shares = <double*>address(shares)
    cdef double total, share, largest
    cdef bint wins_tie
    with nogil:
        for i in range(n):
            total = 0
            for j in range(k):
                sums[voted[j]] += weight[j]
                total += weight[j]
            winner = largest = -1
            for j in range(k):
                if weight[j] == 0:
                    continue
                share = sums[voted[j]] / total
                if out_shares:
                    out_shares[i * n_classes + voted[j]] = share
                wins_tie = not ties_to_nearest and voted[j] < winner
                if share > largest or (share == largest and wins_tie):
                    winner, largest = voted[j], share
            out[i] = winner
            for j in range(k):
                sums[voted[j]] = 0
            voted += k
            weight += k
    return winners


def weighted_means(targets, weights):
    cdef int64_t i, j, n = targets.shape[0], k = targets.shape[1]
    means = np.empty(n)
    cdef const double* target = <const double*>address(targets)
    cdef const double* weight = <const double*>address(weights)
    cdef double* out = <double*>address(means)
    cdef double total, weighted, least, greatest
    with nogil:
        for i in range(n):
            total = weighted = 0
            least, greatest = INFINITY, -INFINITY
            for j in range(k):
                total += weight[j]
                weighted += weight[j] * target[j]
                if weight[j] > 0:
                    least = min(least, target[j])
                    greatest = max(greatest, target[j])
            # Rounding must not turn the mean of equal targets into another number.
            out[i] = min(max(weighted / total, least), greatest)
            target += k
            weight += k
    return means
