"""Measures the local density of particles in a periodic box that is cut into slabs.

mpiexec -n 4 python particles.py [N_PARTICLES]
"""

import sys

import numpy as np
from mpi4py import MPI

import knncore
import knncore.mpi

SIDE, K, LAYERS = 100.0, 16, 3000
total = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000
comm = MPI.COMM_WORLD


def layer(number):
    """Stands for reading one file of a simulation."""
    points = np.random.default_rng(number).random((total // LAYERS, 3))
    points[:, 0] = (number + points[:, 0]) / LAYERS
    return SIDE * points


own = np.vstack([layer(number) for number in np.array_split(range(LAYERS), comm.size)[comm.rank]])
index = knncore.mpi.Index(own, knncore.Metric("euclidean", period=SIDE))
radius = index.query_self(K).distances[:, -1]
density = (K - 1) / (4 / 3 * np.pi * radius**3) / (len(index) / SIDE**3)
counts, (edges,) = knncore.mpi.histogramdd(density, bins=6, range=[(0, 3)])

if comm.rank == 0:
    print(f"{len(index):,} particles, by their density as a multiple of the mean:")
    for low, count in zip(edges, counts, strict=False):
        print(f"  from {low:.1f}: {count:,.0f}")
