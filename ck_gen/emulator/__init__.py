"""Run a HIP program without a GPU: its host code as it is, and its kernels' machine code in NumPy.

runtime.py answers the program's HIP calls, launch.py runs a kernel's waves, and isa/ says what
each instruction does.
"""
