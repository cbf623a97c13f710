"""The split of measured layers into those that the cost model was fitted to, and the others."""

import zlib


def in_other_half(*sizes):
    return zlib.crc32(",".join(map(str, sizes)).encode()) % 2 == 1
