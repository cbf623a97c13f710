"""The two ways in which an emulation ends early."""


class KernelError(Exception):
    """The program did what is wrong on any GPU, such as writing outside its allocations."""


class NotEmulatedError(Exception):
    """The program needs something that the emulator doesn't know, so it can't be judged."""
