"""Start a HIP program, and serve it and each process that it starts in turn."""

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from ck_gen.ck.gpus import find_gpu
from ck_gen.emulator.faults import KernelError, NotEmulatedError
from ck_gen.emulator.messages import Emulation, Setup
from ck_gen.emulator.runtime import Runtime


def main(setup: str, result_file: str, *command: str) -> None:
    """One emulation, for a process that does nothing else."""
    emulation = run_program(command, msgspec.json.decode(setup, type=Setup))
    Path(result_file).write_bytes(msgspec.json.encode(emulation))


def run_program(command: Sequence[str], setup: Setup) -> Emulation:
    """The program keeps this process's standard streams. It is stopped at the first fault."""
    with (
        tempfile.TemporaryDirectory(prefix="ck-gen-") as scratch,
        _short_path(scratch) as folder,
        _short_path(setup.library) as library,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        listener.bind(f"{folder}/socket")
        listener.listen()
        gpu = find_gpu(setup.gpu)
        environment = {
            **os.environ,
            "LD_PRELOAD": library,
            "CK_GEN_EMULATOR_SOCKET": f"{folder}/socket",
            "CK_GEN_EMULATOR_GPU": gpu.device,
            "CK_GEN_EMULATOR_PROCESSORS": str(setup.compute_units // gpu.units_in_a_processor),
            "CK_GEN_EMULATOR_WAVE_SIZE": str(gpu.wave_size),
            "CK_GEN_EMULATOR_LDS_BYTES": str(gpu.lds_bytes),
        }
        program = subprocess.Popen(command, env=environment)
        server = _Server(listener, setup, program)
        try:
            return server.result(program.wait())
        finally:
            program.kill()
            program.wait()
            listener.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def _short_path(path: str) -> Iterator[str]:
    """LD_PRELOAD takes no space or colon in a path, and a socket's may have only 107 bytes."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield f"/proc/{os.getpid()}/fd/{descriptor}"
    finally:
        os.close(descriptor)


class _Server:
    """Each process that uses HIP connects, and gets a thread and a device memory of its own."""

    def __init__(
        self, listener: socket.socket, setup: Setup, program: "subprocess.Popen[bytes]"
    ) -> None:
        self._listener, self._setup, self._program = listener, setup, program
        self._runtimes: list[Runtime] = []
        self._errors: list[Exception] = []
        threading.Thread(target=self._accept, daemon=True).start()

    def result(self, status: int) -> Emulation:
        kernels = len({name for runtime in self._runtimes for name in runtime.launched})
        match self._errors:
            case []:
                return Emulation(status, kernels=kernels, is_reached=bool(self._runtimes))
            case [KernelError() as error, *_]:
                return Emulation(1, fault=str(error), kernels=kernels)
            case [NotEmulatedError() as error, *_]:
                return Emulation(1, unknown=f"the emulator doesn't know {error}")
        raise self._errors[0]

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # the listener is shut down at the end
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        runtime = Runtime(connection, self._setup)
        self._runtimes.append(runtime)
        with connection:
            try:
                runtime.serve()
            except (EOFError, ConnectionError):
                pass  # the process has ended
            except Exception as error:
                self._errors.append(error)
                self._program.kill()
                connection.shutdown(socket.SHUT_RDWR)
