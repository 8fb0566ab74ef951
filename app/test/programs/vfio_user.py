# SPDX-License-Identifier: BSD-3-Clause
"""A small vfio-user client, which will also send what it should not."""

import os
import socket
import struct
from pathlib import Path
from typing import Sequence

(VERSION, DMA_MAP, DMA_UNMAP, GET_INFO, GET_REGION_INFO, GET_REGION_IO_FDS, GET_IRQ_INFO, SET_IRQS,
 REGION_READ, REGION_WRITE, DMA_READ, DMA_WRITE, RESET) = range(1, 14)
REPLY, NO_REPLY, ERROR = 0x1, 0x10, 0x20
BAR0, CONFIG, MSIX = 0, 7, 2
READ, WRITE = 1, 2
DATA_NONE, DATA_EVENTFD, TRIGGER = 0x1, 0x4, 0x20
HEADER = struct.Struct("=HHIII")


class Client:
    """A refusal is raised as an OSError with the server's errno."""

    def __init__(self, path: Path, agree_version: bool = True) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(str(path))
        self._id = 0
        if agree_version:
            self.call(VERSION, struct.pack("=HH", 0, 1))

    def pack(self, command: int, body: bytes = b"", flags: int = 0) -> bytes:
        self._id = (self._id + 1) & 0xffff
        return HEADER.pack(self._id, command, HEADER.size + len(body), flags, 0) + body

    def _receive(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            more = self.socket.recv(size - len(data))
            if not more:
                raise EOFError("the server closed the connection")
            data += more
        return data

    def reply(self) -> bytes:
        number, _, size, flags, error = HEADER.unpack(self._receive(HEADER.size))
        body = self._receive(size - HEADER.size)
        assert (number, flags & ~ERROR) == (self._id, REPLY)
        if flags & ERROR:
            raise OSError(error, os.strerror(error))
        return body

    def call(self, command: int, body: bytes = b"", fds: Sequence[int] = (),
             flags: int = 0) -> bytes:
        socket.send_fds(self.socket, [self.pack(command, body, flags)], fds)
        return b"" if flags & NO_REPLY else self.reply()

    def read(self, region: int, offset: int, count: int) -> bytes:
        return self.call(REGION_READ, struct.pack("=QII", offset, region, count))[16:]

    def write(self, region: int, offset: int, data: bytes, flags: int = 0) -> None:
        self.call(REGION_WRITE, struct.pack("=QII", offset, region, len(data)) + data, flags=flags)

    def map(self, iova: int, size: int, fds: Sequence[int], offset: int = 0,
            flags: int = READ | WRITE) -> None:
        self.call(DMA_MAP, struct.pack("=IIQQQ", 32, flags, offset, iova, size), fds)

    def unmap(self, iova: int, size: int, flags: int = 0) -> None:
        self.call(DMA_UNMAP, struct.pack("=IIQQ", 24, flags, iova, size))

    def set_irqs(self, flags: int, start: int, count: int, fds: Sequence[int] = ()) -> None:
        self.call(SET_IRQS, struct.pack("=5I", 20, flags | TRIGGER, MSIX, start, count), fds)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()
