"""Ask for the instances that the wheel needs beside CK's rows. `ck_gen.derive` works them out."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any, NamedTuple

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.deriving import Derivation
from ck_gen.derivation.request import NoInstanceError
from ck_gen.families.shared.xdl_v3 import XdlV3
from ck_gen.inductor.targets import BMM, MM, TARGETS
from ck_gen.problems.signature import Signature

_TYPES_OF_BMM = ("f16", "bf16", "f32")
_LEAST_K1 = 4
# A small, a middling and a large tile, as M and N.
_TILES_FOR_ODD_SIZES = ((16, 64), (64, 64), (128, 128))


class Offer(NamedTuple):
    kernel: XdlV3
    parent: XdlV3 | None = None
    """The row of CK that it was derived from."""
    changes: tuple[str, ...] = ()
    """How it differs from that row, as in `f16-from-bf16`."""


class _Wish(NamedTuple):
    base: Offer
    label: str
    keys: dict[str, Any]
    family: type[XdlV3] | None = None


def with_gaps_filled(
    rows: Iterable[XdlV3], gpu: Gpu, is_sound: Callable[[XdlV3], bool]
) -> list[Offer]:
    """The rows, and sound instances for the types, batches and odd sizes that they lack."""

    def granted(wishes: Iterable[_Wish], served: Container[object] = ()) -> Iterator[Offer]:
        needless = set()  # bases from one list end up in one list
        for base, label, keys, family in wishes:
            if (wish := (_list_of(base.kernel), label)) in needless:
                continue
            try:
                kernel = Derivation(keys, gpu, family, base.kernel).instance()
            except NoInstanceError:
                continue
            assert isinstance(kernel, XdlV3)
            if _list_of(kernel) in served:
                needless.add(wish)
            elif is_sound(kernel):
                yield Offer(kernel, base.parent or base.kernel, (*base.changes, label))

    pool = [Offer(kernel) for kernel in rows]
    for wishes in (_other_types, _batches):
        pool += list(granted(wishes(pool), served={_list_of(offer.kernel) for offer in pool}))
    return [*pool, *granted(_odd_sizes(pool))]


def _list_of(kernel: XdlV3) -> tuple[str, Signature]:
    """Each family is a list of its own in Inductor."""
    return kernel.family, kernel.signature()


def _other_types(pool: list[Offer]) -> Iterator[_Wish]:
    """CK has the most rows for bf16."""
    for base in pool:
        types = [getattr(base.kernel, f"{name}_dtype") for name in "abc"]
        for new in TARGETS[base.kernel.family].types_from_bf16:
            # In f32, K1 halves. Inductor multiplies fp8 only into a 16-bit output.
            can_widen = types == ["bf16"] * 3 and min(base.kernel.ak1, base.kernel.bk1) >= _LEAST_K1
            if types[2] == "bf16" and (new == "f16" or can_widen):
                dtype = "/".join(new if old == "bf16" else old for old in types)
                yield _Wish(base, f"{new}-from-bf16", {"dtype": dtype})


def _batches(pool: list[Offer]) -> Iterator[_Wish]:
    for base in pool:
        kernel = base.kernel
        if isinstance(kernel, MM.family) and kernel.a_dtype == kernel.b_dtype in _TYPES_OF_BMM:
            yield _Wish(base, "batched-from-universal", {}, BMM.family)


def _odd_sizes(pool: list[Offer]) -> Iterator[_Wish]:
    for base in _few_padded_tiles(pool):
        for sizes in TARGETS[base.kernel.family].odd_sizes:
            yield _Wish(base, f"scalar-{sizes.lower()}", {"alignment": dict.fromkeys(sizes, 1)})


def _few_padded_tiles(pool: list[Offer]) -> Iterator[Offer]:
    """For each type and layout, the fully padded ones nearest to `_TILES_FOR_ODD_SIZES`."""
    tiles: dict[object, dict[tuple[int, int], Offer]] = defaultdict(dict)
    # The earliest pipeline wins, since only v1 runs with any number of steps along K.
    for offer in sorted(pool, key=lambda offer: (offer.kernel.pipeline, offer.kernel.k_per_block)):
        kernel = offer.kernel
        if kernel.padding == "MNKPadding" and TARGETS[kernel.family].suits_odd_sizes(kernel):
            tiles[_list_of(kernel)].setdefault((kernel.m_per_block, kernel.n_per_block), offer)
    for by_tile in tiles.values():
        for wanted_m, wanted_n in _TILES_FOR_ODD_SIZES:
            _, nearest = min((abs(m - wanted_m) + abs(n - wanted_n), (m, n)) for m, n in by_tile)
            yield by_tile[nearest]
