# SPDX-License-Identifier: BSD-3-Clause
"""sluice-nic against a client that is first polite and then not. One server must outlive it all."""

import errno
import json
import os
import random
import select
import signal
import socket
import struct
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import vfio_user as vu
from programs import BUILD, DEADLINE, finish, run, started
from vfio_user import BAR0, CONFIG, Client

NIC = BUILD / "app/sluice-nic"
PAGE = 4096
IOVA = 0x1234_5678_0000
ENABLE_HCA, QUERY_ISSI = 0x104, 0x10a
OK, BAD_SYSTEM_STATE = 0, 4


@contextmanager
def serving(path, *options):
    with started(NIC, "--socket", path, *options, stderr=None) as server:
        assert select.select([server.stdout], [], [], DEADLINE)[0]
        assert "listening on" in server.stdout.readline()
        server.path = path
        yield server
        server.terminate()
        finish(server)


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory() as name:  # short enough for a socket
        yield Path(name)


@pytest.fixture(scope="module")
def server(folder):
    with serving(folder / "nic.sock") as running:
        yield running
    assert running.returncode == 0
    assert not running.path.exists()


@pytest.fixture
def client(server):
    with Client(server.path) as connected:
        yield connected


@pytest.fixture
def ram():
    fd = os.memfd_create("guest-ram")
    os.ftruncate(fd, 64 * PAGE)
    yield fd
    os.close(fd)


@contextmanager
def refused(number):
    with pytest.raises(OSError) as caught:
        yield
    assert caught.value.errno == number


def config(client, offset, size):
    return int.from_bytes(client.read(CONFIG, offset, size), "little")


def capabilities(client):
    found, at = {}, config(client, 0x34, 1)
    while at:
        found[config(client, at, 1)] = at
        at = config(client, at + 1, 1)
    return found


def ring(client, iova, bus_master=True):
    client.write(CONFIG, 4, b"\x06" if bus_master else b"\x02")
    client.write(BAR0, 0x10, iova.to_bytes(8, "big"), vu.NO_REPLY)
    client.write(BAR0, 0x18, (1).to_bytes(4, "big"))


def command(client, ram, iova=IOVA, offset=0, opcode=ENABLE_HCA, bus_master=True):
    """Puts a command at an offset of the RAM. Gives its status, or None if it is not taken."""
    entry = struct.pack(">B3xI8xH14x16x8xI3xB", 7, 16, opcode, 16, 1)
    os.pwrite(ram, entry, offset)
    ring(client, iova, bus_master)
    entry = os.pread(ram, 64, offset)
    return None if entry[63] & 1 else entry[32]


def resources(server):
    maps = Path(f"/proc/{server.pid}/maps").read_text()
    return len(os.listdir(f"/proc/{server.pid}/fd")), maps.count("guest-ram")


def test_version_comes_first_and_once(server):
    with Client(server.path, agree_version=False) as client:
        with refused(errno.EINVAL):
            client.read(CONFIG, 0, 4)
        with refused(errno.ENOTSUP):
            client.call(vu.VERSION, struct.pack("=HH", 1, 0))
        reply = client.call(vu.VERSION, struct.pack("=HH", 0, 0) + b"{}\0")
        assert reply[:4] == bytes(4) and reply[-1] == 0
        assert json.loads(reply[4:-1])["capabilities"]["max_data_xfer_size"] == 4096
        with refused(errno.EINVAL):
            client.call(vu.VERSION, bytes(4))


def test_it_is_a_connectx_vf(client):
    assert (config(client, 0, 2), config(client, 2, 2)) == (0x15b3, 0x101a)
    assert struct.unpack("=4I", client.call(vu.GET_INFO, bytes(16)))[1:] == (3, 9, 5)
    sizes = [struct.unpack("=16xQ8x", client.call(vu.GET_REGION_INFO, struct.pack("=8xI20x", n)))[0]
             for n in range(9)]
    assert sizes == [32 << 20, 0, 0, 0, 0, 0, 0, 4096, 0]
    assert client.read(BAR0, 4, 2) == b"\0\5"
    assert config(client, capabilities(client)[0x11] + 2, 2) == 8 - 1


def test_config_space_keeps_its_read_only_bits(client):
    client.write(CONFIG, 0, b"\xff" * 0x40)
    assert config(client, 0, 4) == 0x101a15b3
    assert config(client, 0x10, 8) == 0xffff_ffff_fe00_000c
    assert config(client, 0x18, 4) == 0


def test_dma_needs_a_writable_map_and_bus_mastering(client, ram):
    assert command(client, ram) is None
    client.map(IOVA, PAGE, [])
    assert command(client, ram) is None
    client.map(IOVA, PAGE, [ram], flags=vu.READ)
    assert command(client, ram) is None
    client.unmap(IOVA, PAGE)
    client.map(IOVA, PAGE, [ram], offset=5 * PAGE)
    assert command(client, ram, offset=5 * PAGE, bus_master=False) is None
    assert command(client, ram, offset=5 * PAGE) == OK


def test_the_last_page_of_the_address_space_works(client, ram):
    client.map(2**64 - PAGE, PAGE, [ram])
    assert command(client, ram, 2**64 - PAGE) == OK
    client.unmap(PAGE, 2**64 - PAGE)
    assert command(client, ram, 2**64 - PAGE) is None


def test_random_maps_and_unmaps_match_a_model(client, ram):
    dice, model = random.Random(1), {}
    for _ in range(400):
        first, count, source = dice.randrange(40), dice.randint(1, 8), dice.randrange(56)
        pages = range(first, first + count)
        if dice.random() < 0.4:
            client.unmap(IOVA + first * PAGE, count * PAGE)
            model = {page: at for page, at in model.items() if page not in pages}
        elif any(page in model for page in pages):
            with refused(errno.EEXIST):
                client.map(IOVA + first * PAGE, count * PAGE, [ram], source * PAGE)
        else:
            client.map(IOVA + first * PAGE, count * PAGE, [ram], source * PAGE)
            model.update({page: source + page - first for page in pages})
        for page in (first - 1, first, first + count - 1, first + count):
            os.pwrite(ram, bytes(64 * PAGE), 0)
            offset = model.get(page, source) * PAGE
            status = command(client, ram, IOVA + page * PAGE, offset)
            assert (status is not None) == (page in model)


def test_a_file_is_mapped_once_and_nothing_leaks(server, ram):
    event = os.eventfd(0)
    with Client(server.path) as client:
        descriptors, _ = resources(server)
        for page in range(2000):
            client.map(IOVA + page * PAGE, PAGE, [ram], page % 64 * PAGE)
        client.set_irqs(vu.DATA_EVENTFD, 0, 2, [event, event])
        with refused(errno.EINVAL):
            client.call(vu.RESET, fds=[event] * 40)
        client.call(vu.RESET)
        assert resources(server) == (descriptors + 2, 1)
        socket.send_fds(client.socket, [b"half"], [ram])
    with Client(server.path):
        assert resources(server) == (descriptors, 0)
    os.close(event)


@pytest.mark.parametrize("iova, size, offset, flags", [
    (IOVA, 0, 0, 3), (IOVA + 1, PAGE, 0, 3), (IOVA, PAGE + 1, 0, 3), (IOVA, PAGE, 8, 3),
    (IOVA, 65 * PAGE, 0, 3), (IOVA, PAGE, 64 * PAGE, 3), (IOVA, 2 * PAGE, 2**64 - PAGE, 3),
    (2**64 - PAGE, 2 * PAGE, 0, 3), (IOVA, PAGE, 0, 0x83)])
def test_a_map_that_lies_is_refused(client, ram, iova, size, offset, flags):
    with refused(errno.EINVAL):
        client.map(iova, size, [ram], offset, flags)


def test_a_map_needs_a_file_that_allows_it(client, ram):
    with refused(errno.EINVAL):
        client.map(IOVA, PAGE, [client.socket.fileno()])
    with open(f"/proc/self/fd/{ram}", "rb") as read_only, refused(errno.EACCES):
        client.map(IOVA, PAGE, [read_only.fileno()])


def test_truncating_the_ram_ends_only_the_connection(server, client, ram):
    client.map(IOVA, PAGE, [ram])
    os.ftruncate(ram, 0)
    ring(client, IOVA)
    assert client.socket.recv(1) == b""
    os.ftruncate(ram, PAGE)
    with Client(server.path) as successor:
        successor.map(IOVA, PAGE, [ram])
        assert command(successor, ram) == OK


@pytest.mark.parametrize("how", ["message", "flr"])
def test_a_reset_clears_the_device_and_keeps_the_maps(client, ram, how):
    client.map(IOVA, PAGE, [ram])
    assert command(client, ram) == OK
    assert command(client, ram, opcode=QUERY_ISSI) != BAD_SYSTEM_STATE
    if how == "flr":
        client.write(CONFIG, capabilities(client)[0x10] + 8, b"\x00\x80")
    else:
        client.call(vu.RESET)
    assert config(client, 4, 2) == 0
    assert command(client, ram, opcode=QUERY_ISSI) == BAD_SYSTEM_STATE


def test_the_next_client_finds_nothing_of_the_last(server, ram):
    with Client(server.path) as first:
        first.map(IOVA, PAGE, [ram])
        assert command(first, ram) == OK
        with pytest.raises((EOFError, ConnectionError)):
            Client(server.path)
    with Client(server.path) as second:
        assert command(second, ram) is None
        second.map(IOVA, PAGE, [ram])
        assert command(second, ram, opcode=QUERY_ISSI) == BAD_SYSTEM_STATE


def test_interrupts_reach_their_eventfds_and_cannot_block(client):
    events = [os.eventfd(0), os.eventfd(0)]
    os.eventfd_write(events[0], 2**64 - 2)
    client.set_irqs(vu.DATA_EVENTFD, 3, 2, events)
    client.set_irqs(vu.DATA_NONE, 3, 2)
    assert os.eventfd_read(events[1]) == 1
    client.set_irqs(vu.DATA_NONE, 0, 0)
    client.set_irqs(vu.DATA_NONE, 4, 1)
    assert not select.select(events[1:], [], [], 0)[0]
    for start, count, fds in [(7, 2, events), (2**32 - 1, 2, events), (0, 3, events)]:
        with refused(errno.EINVAL):
            client.set_irqs(vu.DATA_EVENTFD, start, count, fds)
    for event in events:
        os.close(event)


@pytest.mark.parametrize("number, body, error", [
    (0, b"", errno.ENOTSUP), (vu.DMA_READ, bytes(16), errno.ENOTSUP), (0xffff, b"", errno.ENOTSUP),
    (vu.DMA_MAP, bytes(31), errno.EINVAL), (vu.REGION_READ, bytes(15), errno.EINVAL),
    (vu.GET_REGION_INFO, struct.pack("=8xI20x", 9), errno.EINVAL),
    (vu.GET_IRQ_INFO, struct.pack("=8xI4x", 5), errno.EINVAL),
    (vu.DMA_UNMAP, struct.pack("=4xIQQ", 1, 0, PAGE), errno.EINVAL),
    (vu.REGION_READ, struct.pack("=QII", 4094, CONFIG, 4), errno.EINVAL),
    (vu.REGION_READ, struct.pack("=QII", 2**64 - 2, BAR0, 4), errno.EINVAL),
    (vu.REGION_READ, struct.pack("=QII", 0, BAR0, 4100), errno.EINVAL),
    (vu.REGION_READ, struct.pack("=QII", 0, 1, 4), errno.EINVAL),
    (vu.REGION_WRITE, struct.pack("=QII4x", 0, BAR0, 8), errno.EINVAL),
    (vu.REGION_WRITE, struct.pack("=QII4x", 2, BAR0, 4), errno.EINVAL),
    (vu.REGION_WRITE, struct.pack("=QII8x", (32 << 20) - 4, BAR0, 8), errno.EINVAL)])
def test_a_bad_message_gets_an_error_and_the_next_is_served(client, number, body, error):
    with refused(error):
        client.call(number, body)
    assert config(client, 0, 2) == 0x15b3


@pytest.mark.parametrize("size", [0, 15, 1 << 20, 2**32 - 1])
def test_an_impossible_size_ends_the_connection(client, size):
    message = bytearray(client.pack(vu.RESET))
    struct.pack_into("=I", message, 4, size)
    client.socket.sendall(message)
    with refused(errno.EMSGSIZE):
        client.reply()
    assert client.socket.recv(1) == b""


def test_a_message_may_come_byte_by_byte(client):
    for byte in client.pack(vu.REGION_READ, struct.pack("=QII", 0, CONFIG, 2)):
        client.socket.sendall(bytes([byte]))
    assert client.reply()[16:] == b"\xb3\x15"


def test_random_messages_and_command_queues_do_no_harm(client, ram):
    dice = random.Random(2)
    edges = [0, 1, 4, 7, 8, 0x10, 0x18, PAGE, 0x10800, 1 << 25, 2**31, 2**32 - 1]
    for _ in range(3000):
        body = struct.pack("=10I", *dice.choices(edges, k=10))[:dice.choice([0, 16, 20, 24, 32])]
        try:
            client.call(dice.randrange(15), body, [ram] * dice.choice([0, 0, 1]))
        except OSError as error:
            assert error.errno in (errno.EINVAL, errno.ENOTSUP, errno.EEXIST)
    client.unmap(0, 0, flags=2)
    client.map(IOVA, 64 * PAGE, [ram])
    for _ in range(200):
        os.pwrite(ram, dice.randbytes(PAGE), 0)
        ring(client, IOVA)
        client.write(BAR0, 0x18, dice.randbytes(4))
        client.write(BAR0, dice.randrange(0, 0x14000, 8), dice.randbytes(8))
    client.call(vu.RESET)
    assert command(client, ram) == OK


def execute(client, ram, opcode, words=(), length=16):
    """Runs a command whose input has these (byte offset, word)s. Gives its status and object."""
    message = bytearray(16 + 512)
    for offset, word in [(0, opcode << 16), *words]:
        struct.pack_into(">I", message, offset, word)
    os.pwrite(ram, message[16:] + bytes(64), PAGE)
    os.pwrite(ram, struct.pack(">B3xIQ16s16x8xI3xB", 7, length, IOVA + PAGE, bytes(message[:16]),
                               16, 1), 0)
    ring(client, IOVA)
    return struct.unpack(">B7xI", os.pread(ram, 12, 32))


def test_a_greedy_guest_is_refused_memory(folder, ram, monkeypatch):
    set_issi, manage_pages, init_hca, alloc_pd, create_mkey = 0x10b, 0x108, 0x102, 0x800, 0x200
    no_resources = 0xf
    pages = [(16 + 8 * n + 4 * half, (IOVA + (2 + n) * PAGE) >> 32 * (1 - half) & 0xffffffff)
             for n in range(32) for half in (0, 1)]
    monkeypatch.setenv("ASAN_OPTIONS", "allocator_may_return_null=1")
    with serving(folder / "greedy") as server, Client(server.path) as client:
        client.map(IOVA, 64 * PAGE, [ram])
        for step in [(ENABLE_HCA,), (set_issi, [(8, 1)]),
                     (manage_pages, [(4, 1), (12, 32), *pages], 16 + 8 * 32), (init_hca,)]:
            assert execute(client, ram, *step)[0] == OK
        pd = execute(client, ram, alloc_pd)[1]
        # A free key for fast registration, with room for a list of 256 MiB.
        key = [(16, 0x4000_8100), (20, 0xffffff00), (28, pd), (16 + 52, 1 << 24)]
        statuses = [execute(client, ram, create_mkey, key, 0x110)[0] for _ in range(10)]
        assert statuses[:6] == [OK] * 6 and statuses[8:] == [no_resources] * 2
        client.call(vu.RESET)
        assert command(client, ram) == OK


def test_a_socket_is_taken_over_only_from_the_dead(server, folder):
    (folder / "notes").write_text("keep me")
    for taken in (server.path, folder / "notes"):
        result = run(NIC, "--socket", taken)
        assert result.returncode == 1 and "cannot listen" in result.stderr
    assert (folder / "notes").read_text() == "keep me"

    with serving(folder / "pf.sock") as victim:
        victim.send_signal(signal.SIGKILL)
    with serving(victim.path, "--pf", "--port", "net_null0,size=64,copy=0,no-rx=1"):
        with Client(victim.path) as client:
            assert config(client, 2, 2) == 0x1019


@pytest.mark.parametrize("options, status, message", [
    ([], 2, "--socket PATH"), (["--socket"], 2, "a value must follow --socket"),
    (["--socket", "s", "--colour"], 2, "unknown option --colour"),
    (["--socket", "s", "--device", "0000:01:00.0"], 2, "--device takes soft"),
    (["--socket", "s", "--device", "soft,colour=red"], 1, "colour"),
    (["--socket", "s" * 200], 1, "give a path of under")])
def test_bad_options_are_explained(folder, options, status, message):
    result = run(NIC, *options, cwd=folder)
    assert result.returncode == status and message in result.stderr
