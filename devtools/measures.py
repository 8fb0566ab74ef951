# SPDX-License-Identifier: BSD-3-Clause
"""One figure from one run of sluice-bench or of a reference program."""

import json
import os
import re
import shlex
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Callable, Hashable, Iterator

DEADLINE_SECONDS = 60
LAB_BUILD_SECONDS = 1800
WARM_UP_SECONDS = 0.1
CONVERGING_SECONDS = 1.5  # DCQCN starts each sender at 100 Gb/s
GUEST_CARD = "0000:00:10.0"

Measure = Callable[[float], float]  # from the seconds to spend, to a figure
Result = dict[str, Any]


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


@contextmanager
def cpus_awake() -> Iterator[None]:
    """A host may move a virtual CPU whenever it halts, which changes the speed of the link between
    the two. These loops take only the time that nothing else wants."""
    with ExitStack() as stack:
        for cpu in cpus():
            stack.enter_context(started(["setpriv", "--pdeathsig=KILL", "taskset", "-c", str(cpu),
                                         "chrt", "--idle", "0", "sh", "-c", "while :; do :; done"]))
        yield


class Recent:
    """What this row and the one before it have run. Neighbours share a run, and no others do,
    since a virtual machine's speed can change several times over within a minute."""

    def __init__(self) -> None:
        self.now: dict[Hashable, Any] = {}
        self.before: dict[Hashable, Any] = {}

    def next_row(self) -> None:
        self.before, self.now = self.now, {}

    def forget(self) -> None:
        self.before, self.now = {}, {}

    def take(self, key: Hashable, run: Callable[[], Any]) -> Any:
        if key not in self.now:
            self.now[key] = self.before[key] if key in self.before else run()
        return self.now[key]


recent = Recent()


def results_of(command: list[str], timeout: float) -> list[Result]:
    def run() -> list[Result]:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout,
                              stdin=subprocess.DEVNULL)
        if done.returncode != 0:
            raise MeasureError(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}")
        return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return recent.take(tuple(command), run)


def bench(arguments: str, seconds: float) -> list[Result]:
    """A test of rate or latency runs as a pair, for so long. Any other runs as it is given."""
    words = arguments.split()
    if words[0].endswith(("_bw", "_lat")):
        words += ["--pair", "--time", str(seconds)]
    program = Path(os.environ["SLUICE_BUILD"], "app", "sluice-bench")
    return results_of([str(program), *words, "--json"], 30 * seconds + 2 * DEADLINE_SECONDS)


def pick(results: list[Result], case: Result) -> Result:
    """Of a test that gives several results, the one with the case's values counts."""
    [result] = [result for result in results if case.items() <= result.items()]
    return result


def sluice(arguments: str, field: str, scale: float = 1, **case: str) -> Measure:
    return lambda seconds: float(pick(bench(arguments, seconds), case)[field]) * scale


def congested(field: str, marking: bool) -> Measure:
    """Eight senders into one slow link."""
    def measure(seconds: float) -> float:
        program = Path(os.environ["SLUICE_BUILD"], "app", "test", "sluice-congestion-bench")
        results = results_of([str(program), str(max(seconds, CONVERGING_SECONDS))],
                             3 * seconds + DEADLINE_SECONDS)
        return float(pick(results, {"marking": marking})[field])
    return measure


def in_guest(arguments: str, field: str, **case: str) -> Measure:
    """On sluice-nic, through the VFIO and IOMMU of an emulated machine."""
    def measure(seconds: float) -> float:
        lab = Path(__file__).resolve().parent / "lab"
        results_of([str(lab / "build"), "app/sluice-bench"], LAB_BUILD_SECONDS)
        script = (f"bind-driver vfio-pci {GUEST_CARD} && "
                  f"sluice-bench {arguments} --device {GUEST_CARD} --time {seconds} --json")
        results = results_of([str(lab / "run"), "--iommu", "--hugepages", "160", "--sluice-nic",
                              "soft", "-c", script], LAB_BUILD_SECONDS)
        return float(pick(results, case)[field])
    return measure


def port_options(link: str, through_sluice: bool) -> list[str]:
    if not through_sluice:
        return [f"--vdev=net_memif0,{link}"]
    driver = Path(os.environ["SLUICE_BUILD"], "drivers", "librte_net_sluice.so")
    return ["-d", str(driver), f"--vdev=net_sluice0,device=soft,port=[net_memif0,{link}]"]


def testpmd_command(cpu: int, port: list[str], frame_bytes: int, mode: str) -> list[str]:
    """The prompt's lcore sleeps, so it shares the forwarding lcore's CPU."""
    return ["dpdk-testpmd", f"--lcores=0@{cpu},1@{cpu}", "--no-huge", "-m", "256", "--no-shconf",
            "--no-pci", "--no-telemetry", *port, "--", "--interactive",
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


def testpmd_rate(frame_bytes: int, ring_log2: int, seconds: float, through_sluice: bool = False,
                 forwarding: bool = False) -> float:
    """From txonly to rxonly, or round two ends in io mode. Either both use net_sluice, or none."""
    with tempfile.TemporaryDirectory() as folder:
        link = (f"socket={folder}/link,socket-abstract=no,rsize={ring_log2},"
                f"bsize={buffer_bytes(frame_bytes)},role=")
        server, client = (port_options(link + role, through_sluice)
                          for role in ("server", "client"))
        with started(testpmd_command(cpus()[1], server, frame_bytes,
                                     "io" if forwarding else "rxonly")) as receiver:
            receiver.wait_for("testpmd>")
            with started(testpmd_command(cpus()[0], client, frame_bytes,
                                         "io" if forwarding else "txonly")) as sender:
                sender.wait_for("testpmd>")
                time.sleep(0.1)  # for the link, which comes up by itself
                for end in receiver, sender:
                    end.tell("start tx_first 4" if forwarding else "start")
                    end.wait_for("packet forwarding - ports=1")
                rate = received_rate(receiver, frame_bytes, seconds)
                # DPDK's own memif crashes if it still polls when its peer goes.
                receiver.tell("stop")
                receiver.wait_for("Accumulated forward statistics")
                return rate


def testpmd(frame_bytes: int, ring_log2: int, scale: float) -> Measure:
    """Frames a second from txonly to rxonly over memif, times the scale."""
    return lambda seconds: scale * recent.take(
        ("testpmd", frame_bytes, ring_log2), lambda: testpmd_rate(frame_bytes, ring_log2, seconds))


# ucx_perftest takes a count and no time, so these are guesses at a message's and a byte's seconds.
UCX_PACE = {"tcp": (8e-6, 3e-10), "sm": (2e-7, 1e-10)}


def ucx_run(transport: str, test: str, size: int, seconds: float) -> Result:
    each_message, each_byte = UCX_PACE[transport]
    count = max(int(seconds / (each_message + size * each_byte) / (1 + test.endswith("_lat"))), 20)
    # Its server listens on every address, so both ends get a network that has only loopback.
    alone = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"',
             "sh"]
    command = ["env", f"UCX_TLS={transport}", "UCX_NET_DEVICES=lo", "ucx_perftest", "-c"]
    with started([*alone, *command, str(cpus()[1])]) as server:
        server.wait_for("Waiting for connection")
        beside = ["nsenter", f"--target={server.process.pid}", "--user", "--net",
                  "--preserve-credentials"]
        with started([*beside, *command, str(cpus()[0]), "127.0.0.1", "-t", test, "-s", str(size),
                      "-w", str(count // 10), "-n", str(count)]) as client:
            time.sleep(seconds / 2)
            final = client.wait_for(r"Final: +(.*)\n")[0].split()
            # Left to end, it removes its shared memory.
            for end in client, server:
                end.process.wait(DEADLINE_SECONDS)
    rate = float(final[-1])
    return {"p50_us": float(final[1]), "msg_per_s": rate, "gbit_per_s": rate * size * 8e-9}


def ucx(transport: str, test: str, size: int, field: str, scale: float = 1) -> Measure:
    """Over "tcp" or "sm". The fields mean what they do in sluice-bench."""
    return lambda seconds: scale * recent.take(
        (transport, test, size), lambda: ucx_run(transport, test, size, seconds))[field]
