"""jobs.py JOB: what runs on the hosts. A job says "right" or "wrong" after each of its answers."""

import sys

import numpy as np

import knncore

ROUNDS = 6
ROWS = np.random.default_rng(0).integers(0, 50, (30_000, 24)) / 7


def judge(*pairs):
    is_right = all(np.array_equal(found, expected) for found, expected in pairs)
    sys.stdout.write("right\n" if is_right else "wrong\n")
    sys.stdout.flush()


def mpi_rounds():
    from mpi4py.MPI import COMM_WORLD as comm

    whole = knncore.Index(ROWS, "seuclidean")
    index = knncore.mpi.Index(np.array_split(ROWS, comm.size)[comm.rank], "seuclidean")
    for seed in range(ROUNDS):
        queries = np.random.default_rng([seed, comm.rank]).uniform(0, 7, (3000, 24))
        judge(*zip(index.query(queries, 20), whole.query(queries, 20), strict=True))


def mpi_large():
    """Pass more than 2 GiB through each kind of collective, on two ranks."""
    from knncore.mpi._group import Group

    def counting(size):
        return np.arange(size // 8)

    group, size = Group(None), 2**31 + 2**20
    judge(*((part, counting(size // 2)) for part in group.gather(counting(size // 2))))
    received = group.exchange([None, None if group.rank else counting(size)])[0]
    judge((received, counting(size) if group.rank else None))
    del received
    judge((group.broadcast(None if group.rank else counting(size)), counting(size)))
    points, grid = ROWS[:, :2], ([size // 8 // 1024, 1024], [(0, 7)] * 2)
    counts, _ = knncore.mpi.histogramdd(points[group.rank :: 2], *grid)
    judge((counts, knncore.histogramdd(points, *grid)[0]))


def dask_rounds(scheduler):
    import dask
    import dask.array as da
    from distributed import Client

    with Client(scheduler) as client:
        client.wait_for_workers(2)
        whole, data = knncore.Index(ROWS, "seuclidean"), da.from_array(ROWS, (2500, -1)).persist()
        for seed in range(ROUNDS):
            queries = np.random.default_rng(seed).uniform(0, 7, (3000, 24))
            found = knncore.dask.search(data, queries, 20, metric="seuclidean")
            counts, _ = knncore.dask.histogramdd(data[:, :3])
            judge(
                *zip(dask.compute(*found), whole.query(queries, 20), strict=True),
                (counts.compute(), np.histogramdd(ROWS[:, :3])[0]),
            )


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
