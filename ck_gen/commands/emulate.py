"""`emulate`: any HIP program on the emulator."""

from collections.abc import Sequence

from ck_gen.ck.gpus import find_gpu
from ck_gen.compile.compiler import find_compiler
from ck_gen.emulator.architectures import why_not_emulated
from ck_gen.emulator.messages import Emulation
from ck_gen.emulator.programs import run_program
from ck_gen.errors import CkGenError, Location, UsageError
from ck_gen.run.helpers import emulator_setup


def emulate(
    command: Sequence[str], arch: str | None = None, compiler: str | None = None
) -> Emulation:
    gpu = find_gpu(arch)
    if cause := why_not_emulated(gpu):
        raise UsageError(cause)
    emulation = run_program(command, emulator_setup(find_compiler(compiler), gpu))
    if cause := emulation.fault or emulation.unknown:
        raise CkGenError(cause, Location(command[0]))
    if emulation.status == 0 and not emulation.is_reached:
        message = "no HIP call reached the emulator; link HIP dynamically, and keep LD_PRELOAD"
        raise CkGenError(message, Location(command[0]))
    return emulation
