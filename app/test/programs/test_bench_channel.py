# SPDX-License-Identifier: BSD-3-Clause
"""sluice-bench --listen and --connect."""

import socket
import struct
from contextlib import ExitStack

import pytest

from programs import BENCH, DEADLINE, finish, json_lines, run, started


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def connect(address, arguments):
    return run(BENCH, "--connect", address, "--timeout", DEADLINE, "--json", *arguments.split())


@pytest.mark.parametrize("family", ["tcp", "unix"])
def test_the_client_drives_the_server(short_tmp, family):
    address = free_address() if family == "tcp" else short_tmp / "channel"
    with started(BENCH, "write_bw", "--listen", address, "--json") as server:
        [result] = json_lines(connect(address, "send_bw --size 5k --count 500 --verify"))
        served = finish(server)
    assert (result["messages"], result["errors"]) == (500, 0)
    assert served.returncode == 0 and served.stdout == ""
    assert "send_bw: 500 messages of 5 KiB, 0 errors" in served.stderr
    assert not any(short_tmp.iterdir())


@pytest.mark.parametrize("family", ["unix", "tcp", "cm"])
def test_ends_with_their_own_ports_agree_on_the_mtu(short_tmp, family):
    link = f"soft,memif={short_tmp}/link,role="
    address = {"unix": short_tmp / "channel", "tcp": f"tcp:{free_address()}",
               "cm": "198.51.100.1:4000"}[family]
    with started(BENCH, "--listen", address, "--device", link + "server,mtu=512",
                 "--ip", "198.51.100.1/24") as server:
        done = connect(address, f"read_bw --count 9 --verify --device {link}client "
                                "--ip 198.51.100.2/24")
        assert finish(server).returncode == 0
    assert json_lines(done)[0]["mtu"] == 512


def test_each_end_hears_why_the_other_failed(short_tmp):
    address = short_tmp / "channel"
    with started(BENCH, "--listen", address) as server:
        assert connect(address, "write_bw --device soft,colour=red").returncode == 1
        served = finish(server)
    assert served.returncode == 1 and "colour" in served.stderr


def test_nobody_comes(short_tmp):
    for role, reason in ("--listen", "no client came"), ("--connect", "--listen there first"):
        done = run(BENCH, "write_bw", role, short_tmp / "channel", "--timeout", "0.1")
        assert done.returncode == 1 and reason in done.stderr


def test_a_file_in_the_way_is_kept(short_tmp):
    (short_tmp / "notes").write_text("mine")
    assert run(BENCH, "--listen", short_tmp / "notes").returncode == 1
    assert (short_tmp / "notes").read_text() == "mine"


@pytest.mark.parametrize("greeting, reason", [
    (b"HTTP/1.1 400 Bad Request\r\n", "is not sluice-bench"),
    (b"sluice-bench" + struct.pack("=I", 9999), "protocol version 9999"),
    (b"", "was silent")])
def test_a_stranger_is_named(short_tmp, greeting, reason):
    with ExitStack() as stack:
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.settimeout(DEADLINE)
        listener.bind(str(short_tmp / "channel"))
        listener.listen()
        client = stack.enter_context(started(BENCH, "write_bw", "--connect", short_tmp / "channel",
                                             "--timeout", DEADLINE if greeting else 0.1))
        with listener.accept()[0] as stranger:
            stranger.settimeout(DEADLINE)
            stranger.sendall(greeting)
            while stranger.recv(4096):
                pass
        done = finish(client)
    assert done.returncode == 1 and reason in done.stderr
