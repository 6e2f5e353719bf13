"""Talks to the other ranks, such that an error on one rank raises on all and hangs none.

Each exchange starts by asking whether any rank has failed, and so does the end of a call. A rank
that fails asks just that once more. So wherever it failed, it joins the others' next check.
"""

import operator
import pickle
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from mpi4py import MPI
from numpy.typing import NDArray

from .._base.arguments import checked_threads
from .._base.resources import allowed_cpus, asked_threads, cgroup_quotas
from .._items.numbers import slices_of

_LARGEST_MESSAGE = 1 << 28  # Of all ranks together. Before MPI 4, sizes and offsets have 32 bits.


class Group:
    """The ranks of a communicator. It uses only collectives, so no tag of the user's can clash."""

    def __init__(self, comm: Any) -> None:
        self.comm = MPI.COMM_WORLD if comm is None else comm
        if not isinstance(self.comm, MPI.Intracomm) or self.comm == MPI.COMM_NULL:
            raise TypeError(f"comm is {comm!r:.80}, but must be an intracommunicator of mpi4py.")
        self.rank: int = self.comm.Get_rank()
        self.size: int = self.comm.Get_size()
        self._built: str | None = None  # Tells apart the objects that share a communicator.
        self._cpus = 0
        self._all_know = False  # Of the error that is on its way up.

    @contextmanager
    def call(self, name: str) -> Iterator[None]:
        """Enclose all of a collective call."""
        self._all_know = False
        try:
            self.require_same(call=name, **{"the index or fitted model": self._built})
            yield
        except BaseException as error:
            if self._all_know:
                raise
            self._ask(error)
        else:
            self._ask()

    def mark_as_built(self) -> None:
        """Make later calls require that every rank calls on what it is building now."""
        self._built = self.broadcast(f"#{secrets.token_hex(8)}")

    def threads(self, given: int | None) -> int:
        """Return how many threads this rank uses. The first call is collective."""
        self._cpus = self._cpus or self._share_of_cpus()
        return checked_threads(given) or asked_threads() or self._cpus

    def require_same(self, **arguments: Any) -> None:
        """Refuse arguments that differ between ranks."""
        for name, first in self.broadcast(arguments).items():
            if first != arguments[name]:
                raise ValueError(
                    f"{name} is {arguments[name]!r:.200}, but {first!r:.200} on rank 0. It must be "
                    "the same on every rank."
                )
        self._ask()

    def broadcast(self, value: Any) -> Any:
        """Return rank 0's value."""
        own = [None if self.rank else value]
        received = self._send(own, lambda one: [self.comm.bcast(one[0])], 1)
        return _unpacked(received[0]) if self.rank else value

    def gather(self, value: Any) -> list[Any]:
        """Return every rank's value, on every rank."""
        received = self._send([value], lambda one: self.comm.allgather(one[0]), self.size)
        return list(map(_unpacked, received))

    def exchange(self, outgoing: Sequence[Any]) -> list[Any]:
        """Send a value to each rank, and return one from each. None is nothing."""
        to_others = [None if to == self.rank else value for to, value in enumerate(outgoing)]
        incoming = list(map(_unpacked, self._send(to_others, self.comm.alltoall, self.size)))
        incoming[self.rank] = outgoing[self.rank]
        return incoming

    def total(self, value: Any, add: Any = operator.add) -> Any:
        """Return the sum of all ranks' values in their order, on every rank. None adds nothing."""
        step = 1
        while step < self.size:
            outgoing = [None] * self.size
            if self.rank % (2 * step) == step:
                outgoing[self.rank - step], value = value, None
            for later in self.exchange(outgoing):
                if later is not None:
                    value = later if value is None else add(value, later)
            step *= 2
        return self.broadcast(value)

    def add_up(self, values: NDArray[Any]) -> None:
        """Replace a contiguous array by the sum of all ranks', with the same bits on each."""
        flat = values.reshape(-1)
        self._ask()
        for part in (flat[some] for some in slices_of(flat)):
            self.comm.Reduce(part if self.rank else MPI.IN_PLACE, None if self.rank else part)
            self.comm.Bcast(part)

    def most(self, count: int) -> int:
        """Return the greatest of the ranks' counts."""
        return self._ask(count=count)

    def _send(
        self, values: list[Any], collective: Callable[[list[bytes]], list[bytes]], n_senders: int
    ) -> list[Any]:
        """Return the pickles that arrive. They travel in pieces, so they may have any size."""
        packed = [b"" if value is None else pickle.dumps(value, 5) for value in values]
        step, longest = max(_LARGEST_MESSAGE // n_senders, 1), self.most(max(map(len, packed)))
        if longest <= step:
            return collective(packed)
        received = [bytearray() for _ in range(n_senders)]
        for first in range(0, longest, step):
            pieces = [one[first : first + step] for one in packed]
            self._ask()
            for whole, piece in zip(received, collective(pieces), strict=True):
                whole += piece
        return received

    def _share_of_cpus(self) -> int:
        """Return this rank's part of the CPUs that it shares with others on its node."""
        own, quotas = allowed_cpus(), cgroup_quotas()
        self._ask()
        node = self.comm.Split_type(MPI.COMM_TYPE_SHARED)
        neighbours = node.allgather(own)
        node.Free()
        claims = Counter(cpu for cpus in neighbours for cpu in cpus)
        share = int(sum(1 / claims[cpu] for cpu in own) + 1e-9)
        return max(min([share, *(quota // len(neighbours) for quota in quotas)]), 1)

    def _ask(self, error: BaseException | None = None, count: int = 0) -> int:
        """Raise the error of the lowest rank that has one, or else return the greatest count."""
        values = np.array([self.size if error is None else self.rank, -count], np.int64)
        self.comm.Allreduce(MPI.IN_PLACE, values, MPI.MIN)
        if (failed := int(values[0])) < self.size:
            self._all_know = True
            own = None if error is None else (_portable_type(error), str(error))
            kind, text = self.comm.bcast(own, failed)
            raise kind(f"On rank {failed}: {text}") from error
        return -int(values[1])


def _portable_type(error: BaseException) -> type:
    """Return the nearest class of the error that other ranks can raise with just a message."""
    for kind in type(error).__mro__:
        with suppress(Exception):
            if isinstance(pickle.loads(pickle.dumps(kind))("message"), BaseException):
                return kind
    return BaseException


def _unpacked(packed: bytes) -> Any:
    return pickle.loads(packed) if packed else None
