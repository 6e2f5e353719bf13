"""Hosts on one machine: network namespaces, joined by a switch that delays frames or drops them.

The switch is ours because not every kernel has netem.
"""

import fcntl
import os
import select
import signal
import struct
import subprocess
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress

HOSTS = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
PREFIX = f"knncore-{os.getpid()}-"  # Of the namespaces' names.
TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x2, 0x1000


def ip(*arguments):
    return subprocess.check_output(["ip", *arguments], text=True)


def on(host, *command):
    return ["ip", "netns", "exec", PREFIX + host, *map(str, command)]


def stop_processes(host):
    for pid in ip("netns", "pids", PREFIX + host).split():
        with suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


class Network(ExitStack):
    """Leaving the block removes the hosts, with all that runs on them."""

    def __init__(self, delay):
        super().__init__()
        self.delay, self.carried, self.dropped = delay, 0, 0
        self._cut_after, self._cut_for, self._cut_until = float("inf"), 0, 0
        self._is_over = threading.Event()

    def __enter__(self):
        with ExitStack() as undo:
            undo.push(self)
            ports = [self._add(host, number) for number, host in enumerate(HOSTS)]
            switch = threading.Thread(target=self._switch, args=[ports])
            switch.start()
            self.callback(switch.join)
            self.callback(self._is_over.set)
            undo.pop_all()
        return self

    def cut(self, seconds, after_bytes):
        """Cut off the last host in the middle of a transfer."""
        self._cut_for, self._cut_after = seconds, self.carried + after_bytes

    def give_up_sooner(self):
        """Make TCP report a dead link after seconds, and not after a quarter of an hour."""
        for host in HOSTS:
            setting = "echo 4 >/proc/sys/net/ipv4/tcp_retries2"
            subprocess.run(on(host, "sh", "-c", setting), check=True)

    def _add(self, host, number):
        name, device = PREFIX + host, f"knn{os.getpid()}"
        ip("netns", "add", name)
        self.callback(ip, "netns", "delete", name)
        self.callback(stop_processes, host)
        port = os.open("/dev/net/tun", os.O_RDWR)
        self.callback(os.close, port)
        fcntl.ioctl(port, TUNSETIFF, struct.pack("16sH22x", device.encode(), IFF_TAP | IFF_NO_PI))
        ip("link", "set", device, "netns", name, "name", "eth0")
        ip("-n", name, "link", "set", "eth0", "address", f"2:0:0:0:0:{number}", "mtu", "60000")
        ip("-n", name, "address", "add", f"{host}/24", "dev", "eth0")
        for link in ("eth0", "lo"):
            ip("-n", name, "link", "set", link, "up")
        return port

    def _switch(self, ports):
        delayed = deque()
        while not self._is_over.is_set():
            wait = max(delayed[0][0] - time.monotonic(), 0) if delayed else 0.1
            for source in select.select(ports, [], [], wait)[0]:
                frame = os.read(source, 1 << 16)
                is_for_all = frame[0] & 1
                for target in set(ports) - {source} if is_for_all else [ports[frame[5]]]:
                    if ports[-1] in (source, target) and self._is_cut():
                        self.dropped += 1
                    else:
                        self.carried += len(frame)
                        delayed.append((time.monotonic() + self.delay, target, frame))
            while delayed and delayed[0][0] <= time.monotonic():
                with suppress(OSError):  # A host whose link is not up yet.
                    os.write(*delayed.popleft()[1:])

    def _is_cut(self):
        if self.carried >= self._cut_after:
            self._cut_after, self._cut_until = float("inf"), time.monotonic() + self._cut_for
        return time.monotonic() < self._cut_until
