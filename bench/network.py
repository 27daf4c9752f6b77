#!/usr/bin/env python3
"""Time `solve` on ranks that talk over TCP: network.py SOLVE [--delay MS]... -- ARGUMENTS

Each rank gets a network namespace and a host name of its own. Their packets pass through
a switch in this script, which holds each for the delay, since not every kernel has netem.
Needs root, iproute2 and Open MPI.
"""

import argparse
import fcntl
import json
import os
import select
import struct
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
# Reserved for benchmarks, and known only inside the namespaces.
SUBNET = "198.18.0"
# Large packets spare the switch most of its work.
MTU = 65000
# What mpirun takes for ssh.
AGENT = """#!/bin/sh
host=${{1##*.}}; shift
exec ip netns exec {prefix}$host unshare -u sh -c "hostname host$host; $*"
"""


def ip(*words: object) -> None:
    subprocess.run(["ip", *map(str, words)], check=True)


@contextmanager
def host(name: str, number: int) -> Iterator[int]:
    """A namespace with one link, and the other end of that."""
    ip("netns", "add", name)
    end = os.open("/dev/net/tun", os.O_RDWR)
    try:
        request = struct.pack("16sH", name.encode(), IFF_TUN | IFF_NO_PI)
        fcntl.ioctl(end, TUNSETIFF, request)
        ip("link", "set", name, "netns", name)
        ip("-n", name, "address", "add", f"{SUBNET}.{number}/24", "dev", name)
        ip("-n", name, "link", "set", name, "mtu", MTU, "up")
        ip("-n", name, "link", "set", "lo", "up")
        yield end
    finally:
        os.close(end)
        ip("netns", "delete", name)


def switch(ends: list[int], delay: float, is_over: threading.Event) -> None:
    held: deque[tuple[float, bytes]] = deque()
    while not is_over.is_set():
        wait = max(0.0, held[0][0] - time.monotonic()) if held else 0.1
        for end in select.select(ends, [], [], wait)[0]:
            packet = os.read(end, MTU)
            # IPv4 has the last byte of its destination here.
            if packet[0] >> 4 == 4 and 1 <= packet[19] <= len(ends):
                held.append((time.monotonic() + delay, packet))
        while held and held[0][0] <= time.monotonic():
            packet = held.popleft()[1]
            os.write(ends[packet[19] - 1], packet)


def run(command: list[str], ranks: int, delay: float) -> str:
    prefix, numbers = f"sp{os.getpid()}-", range(1, ranks + 1)
    with ExitStack() as stack:
        ends = [stack.enter_context(host(f"{prefix}{n}", n)) for n in numbers]
        agent = Path(stack.enter_context(tempfile.TemporaryDirectory()), "agent")
        agent.write_text(AGENT.format(prefix=prefix))
        agent.chmod(0o755)
        is_over = threading.Event()
        thread = threading.Thread(target=switch, args=(ends, delay, is_over))
        thread.start()
        stack.callback(thread.join)
        stack.callback(is_over.set)
        settings = {
            "plm_rsh_agent": str(agent),
            "pml": "ob1",
            "btl": "self,tcp",
            "btl_tcp_if_include": f"{SUBNET}.0/24",
            "oob_tcp_if_include": f"{SUBNET}.0/24",
            # There may be fewer cores than ranks, and the switch needs one too.
            "mpi_yield_when_idle": "1",
            "rtc": "^hwloc",
        }
        words = ["ip", "netns", "exec", f"{prefix}1", "mpirun", "--allow-run-as-root"]
        words += ["--host", ",".join(f"{SUBNET}.{n}" for n in numbers)]
        words += [word for pair in settings.items() for word in ("--mca", *pair)]
        words += ["--bind-to", "none", "--timeout", "120", *command]
        return subprocess.check_output(words, text=True, stdin=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solve", type=Path)
    parser.add_argument("arguments", nargs="+")
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--delay", type=float, action="append", help="one way, in ms")
    args = parser.parse_args()
    command = [str(args.solve.resolve()), *args.arguments, "--threads", "1", "--json"]
    print("delay, ms | setup, s | solve, s | iterations | steps: setup | an iteration")
    for delay in args.delay or [0.0, 1.0]:
        report = json.loads(run(command, args.ranks, delay / 1e3))
        seconds, sent = report["seconds"], report["busiest_rank"]
        print(
            f"{delay:g} | {seconds['setup']:.2f} | {seconds['solve']:.2f}",
            f"| {report['iterations']}",
            f"| {sent['collectives_in_setup']} + {sent['waits_in_setup']}",
            f"| {sent['collectives_per_iteration']:.1f} + {sent['waits_per_iteration']:.0f}",
        )


if __name__ == "__main__":
    main()
