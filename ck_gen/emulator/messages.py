"""What an emulation needs and what comes of it. Importing this doesn't load NumPy."""

import msgspec


class Setup(msgspec.Struct, frozen=True):
    gpu: str
    compute_units: int
    """Those that it reports, so that a launcher chooses as it would on the card."""
    library: str
    """hip_runtime.cpp, compiled against the user's HIP headers."""
    objdump: str
    bundler: str


class Emulation(msgspec.Struct, frozen=True):
    status: int
    """The program's exit status."""
    fault: str = ""
    """What the program did wrong, if the emulator stopped it for that."""
    unknown: str = ""
    """What the emulator lacks, if it stopped for that."""
    kernels: int = 0
    """How many different kernels ran."""
    is_reached: bool = True
    """Whether any process called HIP through the emulator."""
