"""Where the packaged CK headers are."""

from __future__ import annotations

import os

_PACKAGE = os.path.dirname(os.path.abspath(__file__))
_KERNELS = "ck/tensor_operation/gpu/device/impl"
_USED_BY_INDUCTOR = (
    "ck/ck.hpp",
    "ck/config.h",
    "ck/library/utility/host_tensor.hpp",
    f"{_KERNELS}/device_gemm_multiple_d_xdl_cshuffle_v3.hpp",
    f"{_KERNELS}/device_batched_gemm_multiple_d_xdl_cshuffle_v3.hpp",
    f"{_KERNELS}/device_grouped_conv_fwd_multiple_abd_xdl_cshuffle_v3.hpp",
)


def library_path() -> str:
    return os.path.join(_PACKAGE, "library")


def include_roots() -> list[str]:
    """The folders to pass to the compiler with `-I`, in order."""
    return [os.path.join(_PACKAGE, "include"), os.path.join(library_path(), "include")]


def check_headers(headers: tuple[str, ...] = _USED_BY_INDUCTOR) -> dict[str, object]:
    """Say where each header is found, and in `ok` whether all are."""
    roots = include_roots()
    places = {
        header: next((r for r in roots if os.path.isfile(os.path.join(r, header))), None)
        for header in headers
    }
    return {
        "ok": all(places.values()),
        "include_roots": roots,
        "headers": {h: {"resolved": bool(r), "found_in": r} for h, r in places.items()},
    }
