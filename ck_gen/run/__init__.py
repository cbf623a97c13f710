"""Run instances, on a GPU or on the emulator, and judge their results."""
