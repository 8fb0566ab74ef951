# SPDX-License-Identifier: BSD-3-Clause
"""One figure from one run of sluice-bench or of a reference program."""

import json
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

DEADLINE_SECONDS = 60
WARM_UP_SECONDS = 0.25


class MeasureError(Exception):
    pass


def cpus() -> list[int]:
    """The two that sluice-bench --pair takes."""
    return sorted(os.sched_getaffinity(0))[:2]


class Program:
    """A running program, whose output goes to a file."""

    def __init__(self, process: "subprocess.Popen[bytes]", log: Path) -> None:
        self.process = process
        self.log = log

    def tell(self, line: str) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(line.encode() + b"\n")

    def wait_for(self, pattern: str, times: int = 1) -> list[str]:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while True:
            ended = self.process.poll() is not None
            output = self.log.read_text(errors="replace")
            found = re.findall(pattern, output)
            if len(found) >= times:
                return found
            if ended or time.monotonic() > deadline:
                raise MeasureError(f"{self.process.args!r} never printed {pattern}:\n{output}")
            time.sleep(0.01)


@contextmanager
def started(command: list[str]) -> Iterator[Program]:
    with tempfile.NamedTemporaryFile() as log, \
            subprocess.Popen(["stdbuf", "-oL", *command], stdin=subprocess.PIPE, stdout=log,
                             stderr=log, bufsize=0) as process:
        try:
            yield Program(process, Path(log.name))
        finally:
            process.kill()


latest_results: dict[str, str] = {}  # by the arguments of sluice-bench


def latest_figure(arguments: str, field: str, case: dict[str, str]) -> float:
    """Of a test that gives several results, the one with the case's values counts."""
    [result] = [result for result in map(json.loads, latest_results[arguments].splitlines())
                if case.items() <= result.items()]
    return float(result[field])


def sluice(arguments: str, field: str, scale: float = 1, **case: str) -> Callable[[float], float]:
    def measure(seconds: float) -> float:
        program = Path(os.environ["SLUICE_BUILD"], "app", "sluice-bench")
        done = subprocess.run([str(program), *arguments.split(), "--pair", "--json", "--time",
                               str(seconds)], capture_output=True, text=True,
                              timeout=5 * seconds + DEADLINE_SECONDS)
        if done.returncode != 0:
            raise MeasureError(f"sluice-bench {arguments} failed:\n{done.stderr}")
        latest_results[arguments] = done.stdout
        return latest_figure(arguments, field, case) * scale
    return measure


def same_run(arguments: str, field: str, **case: str) -> Callable[[float], float]:
    """Another figure from the run that sluice() has just made."""
    return lambda _: latest_figure(arguments, field, case)


def testpmd_command(cpu: int, link: str, frame_bytes: int, mode: str) -> list[str]:
    """The prompt's lcore sleeps, so it shares the forwarding lcore's CPU."""
    return ["dpdk-testpmd", f"--lcores=0@{cpu},1@{cpu}", "--no-huge", "-m", "256", "--no-shconf",
            "--no-pci", "--no-telemetry", f"--vdev=net_memif0,{link}", "--", "--interactive",
            "--no-mlockall", "--disable-link-check", "--total-num-mbufs=8192",
            f"--mbuf-size={buffer_bytes(frame_bytes) + 128}", f"--txpkts={frame_bytes}",
            f"--forward-mode={mode}"]


def buffer_bytes(frame_bytes: int) -> int:
    """memif wants a power of two, and a frame must fit in one buffer."""
    return max(2048, 1 << (frame_bytes - 1).bit_length())


def received_rate(receiver: Program, frame_bytes: int, seconds: float) -> float:
    """testpmd's own rate between two readings of its port's counters."""
    time.sleep(WARM_UP_SECONDS)
    receiver.tell("show port stats 0")
    time.sleep(seconds)
    receiver.tell("show port stats 0")
    rate = float(receiver.wait_for(r"Rx-pps: +(\d+) ", times=2)[-1])
    packets = int(receiver.wait_for(r"RX-packets: (\d+) ")[-1])
    octets = int(receiver.wait_for(r"RX-bytes: +(\d+)")[-1])
    # It exits with 0 whatever happens, and sends 64 bytes when it cannot send what was asked.
    if rate == 0 or packets == 0 or abs(octets / packets / frame_bytes - 1) > 0.01:
        raise MeasureError(f"testpmd received {packets} frames and {octets} bytes, "
                           f"which is no stream of {frame_bytes}-byte frames")
    return rate


def testpmd(frame_bytes: int, ring_log2: int, scale: float) -> Callable[[float], float]:
    """Frames a second from txonly to rxonly over memif, times the scale."""
    def measure(seconds: float) -> float:
        with tempfile.TemporaryDirectory() as folder:
            link = (f"socket={folder}/link,socket-abstract=no,rsize={ring_log2},"
                    f"bsize={buffer_bytes(frame_bytes)},role=")
            with started(testpmd_command(cpus()[1], link + "server", frame_bytes,
                                         "rxonly")) as receiver:
                receiver.wait_for("testpmd>")
                with started(testpmd_command(cpus()[0], link + "client", frame_bytes,
                                             "txonly")) as sender:
                    sender.wait_for("testpmd>")
                    time.sleep(0.1)  # for the link, which comes up by itself
                    for end in receiver, sender:
                        end.tell("start")
                        end.wait_for("packet forwarding - ports=1")
                    rate = received_rate(receiver, frame_bytes, seconds)
                    # A memif end that still polls crashes when its peer goes.
                    receiver.tell("stop")
                    receiver.wait_for("Accumulated forward statistics")
                    return rate * scale
    return measure


def ucx_tcp_latency(seconds: float) -> float:
    """The median of half the round trip, in microseconds, as sluice-bench gives it."""
    # Its server listens on every address, so both ends get a network that has only loopback.
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"',
             "sh"]
    command = ["env", "UCX_TLS=tcp", "UCX_NET_DEVICES=lo", "ucx_perftest", "-c"]
    with started([*alone, *command, str(cpus()[1])]) as server:
        server.wait_for("Waiting for connection")
        beside = ["nsenter", f"--target={server.process.pid}", "--user", "--net",
                  "--preserve-credentials"]
        with started([*beside, *command, str(cpus()[0]), "127.0.0.1", "-t", "tag_lat", "-s", "8",
                      "-w", "5000", "-n", str(max(int(seconds * 50000), 1000))]) as client:
            time.sleep(seconds)
            return float(client.wait_for(r"Final: +\d+ +([\d.]+) ")[0])
