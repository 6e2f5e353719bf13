"""Turns neighbours into predictions."""

from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int64_t

from .rows cimport address, new_doubles

import numpy as np


def weights_of(distances, int power):
    """Weights in proportion to 1 / distance ** power, for each row of sorted distances."""
    cdef int64_t _, j, n = distances.shape[0], k = distances.shape[1]
    weights = new_doubles(n, k)
    cdef const double* distance = <const double*>address(distances)
    cdef double* weight = <double*>address(weights)
    cdef double scale, scaled
    cdef int exponent
    with nogil:
        for _ in range(n):
            # A power of two changes no ratio, and keeps the largest weight from overflowing.
            frexp(distance[0], &exponent)
            scale = ldexp(1, -max(exponent, -1000))
            for j in range(k):
                if power == 0:
                    weight[j] = distance[j] < INFINITY
                elif distance[0] == 0:
                    weight[j] = distance[j] == 0
                else:
                    scaled = distance[j] * scale
                    weight[j] = 1 / (scaled if power == 1 else scaled * scaled)
            distance += k
            weight += k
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
            least = greatest = target[0]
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
