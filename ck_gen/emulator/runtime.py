"""Answer the requests that hip_runtime.cpp sends from within one process."""

import io
import socket
import struct
from collections.abc import Callable

import numpy as np

from ck_gen.ck.gpus import find_gpu
from ck_gen.compile.gpu_code import OtherGpuError, unbundle
from ck_gen.emulator.architectures import ARCHITECTURES
from ck_gen.emulator.code_object import CodeObject
from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.launch import launch
from ck_gen.emulator.launch_state import Grid
from ck_gen.emulator.memory import DeviceMemory, is_device_address
from ck_gen.emulator.messages import Setup
from ck_gen.emulator.sampling import Blocks
from ck_gen.errors import CkGenError

_REQUEST = struct.Struct("<16s12Q")
_REPLY = struct.Struct("<3Q")
_ANSWER, _SEND_BYTES, _RECEIVE_BYTES = range(3)


class _Host:
    """The program's side: its requests and its memory."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = io.BufferedReader(socket.SocketIO(connection, "rb"))

    def _receive(self, size: int) -> bytes:
        content = self._incoming.read(size)
        if len(content) < size:
            raise EOFError
        return content

    def next_request(self) -> tuple[str, list[int]]:
        name, *arguments = _REQUEST.unpack(self._receive(_REQUEST.size))
        return name.rstrip(b"\0").decode(), arguments

    def answer(self, value: int) -> None:
        self._connection.sendall(_REPLY.pack(_ANSWER, value, 0))

    def read(self, address: int, size: int) -> bytes:
        self._connection.sendall(_REPLY.pack(_SEND_BYTES, address, size))
        return self._receive(size)

    def write(self, address: int, content: bytes) -> None:
        self._connection.sendall(_REPLY.pack(_RECEIVE_BYTES, address, len(content)) + content)


class Runtime:
    """Each request has a method, which ignores the arguments that the request didn't fill."""

    def __init__(self, connection: socket.socket, setup: Setup) -> None:
        self._host, self._setup = _Host(connection), setup
        self._architecture = ARCHITECTURES[find_gpu(setup.gpu).model]
        self._device = DeviceMemory()
        self._code_objects: dict[int, CodeObject] = {}
        self._blocks = Blocks.ALL
        self._launches, self._skipped = 0, range(0)
        self.launched: set[str] = set()

    def serve(self) -> None:
        methods: dict[str, Callable[..., int | None]] = {
            "allocate": self._allocate,
            "free": self._free,
            "copy": self._copy,
            "fill": self._fill,
            "launch": self._launch,
            "repeat": self._repeat,
            "run blocks": self._run_blocks,
            "skip launches": self._skip_launches,
            "touched pages": self._touched_pages,
            "unknown": self._unknown,
            "greet": lambda *_: None,
        }
        while True:
            name, arguments = self._host.next_request()
            try:
                self._host.answer(methods[name](*arguments) or 0)
            except KernelError as error:
                culprit = "the kernel" if name == "launch" else f"the host's {name}"
                raise KernelError(f"{culprit} {error}") from None

    def _unknown(self, name_at: int, name_size: int, *_: int) -> None:
        raise NotEmulatedError(f"the function {self._host.read(name_at, name_size).decode()}")

    def _allocate(self, size: int, *_: int) -> int:
        return self._device.allocate(size) if size else 0

    def _free(self, address: int, *_: int) -> None:
        if address:
            self._device.free(address)

    def _copy(self, to: int, from_: int, size: int, *_: int) -> None:
        if not size:
            return
        if is_device_address(from_):
            content = self._device.span(from_, size).tobytes()
        else:
            content = self._host.read(from_, size)
        if is_device_address(to):
            self._device.span(to, size)[:] = np.frombuffer(content, np.uint8)
        else:
            self._host.write(to, content)

    def _fill(self, address: int, byte: int, size: int, *_: int) -> None:
        if size:
            self._device.fill(address, size, byte & 0xFF)

    def _repeat(self, address: int, pattern_at: int, size: int, *_: int) -> None:
        self._device.repeat(address, self._host.read(pattern_at, size))

    def _run_blocks(self, which: int, *_: int) -> None:
        self._blocks = Blocks(which)

    def _skip_launches(self, first: int, count: int, *_: int) -> int:
        """Counted from now. Returns how many there were since the last such request."""
        before, self._launches, self._skipped = self._launches, 0, range(first, first + count)
        return before

    def _touched_pages(self, address: int, list_at: int, most: int, *_: int) -> int:
        pages = self._device.touched_pages(address)[:most]
        self._host.write(list_at, pages.astype("<u8").tobytes())
        return len(pages)

    def _load(self, bundle: bytes) -> CodeObject:
        try:
            code = unbundle(bundle, self._setup.gpu, self._setup.bundler)
        except OtherGpuError as error:
            hint = "name that GPU with --arch, before the program"
            raise NotEmulatedError(f"how to run {error.message}; {hint}") from None
        except CkGenError as error:
            raise NotEmulatedError(f"how to run {error.message}") from None
        return CodeObject(code, self._architecture, self._setup.objdump, self._device)

    def _launch(
        self, bundle: int, name_at: int, name_size: int, pointers_at: int, lds: int, *sizes: int
    ) -> None:
        self._launches += 1
        if self._launches - 1 in self._skipped:
            return
        host = self._host
        x, y, z, width, height, depth, bundle_size = sizes
        if bundle not in self._code_objects:
            self._code_objects[bundle] = self._load(host.read(bundle, bundle_size))
        kernel = self._code_objects[bundle].kernel(host.read(name_at, name_size).decode())
        self.launched.add(kernel.metadata.name)

        given = [argument for argument in kernel.metadata.args if not argument.is_hidden]
        pointers = struct.unpack(f"<{len(given)}Q", host.read(pointers_at, 8 * len(given)))
        values = [
            host.read(at, argument.size) for at, argument in zip(pointers, given, strict=True)
        ]
        grid = Grid((x, y, z), (width, height, depth), lds)
        launch(kernel, grid, values, self._device, self._blocks)
