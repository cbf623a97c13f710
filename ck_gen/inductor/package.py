"""The files of the `ck4inductor` package."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from ck_gen import limits
from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit import cpp
from ck_gen.emit.render import render
from ck_gen.inductor.ck4inductor import _data
from ck_gen.inductor.ck4inductor._op import Provenance
from ck_gen.inductor.contents import WheelContents, WheelOp, preselect
from ck_gen.inductor.ops import argument_order, op_fields, rendered_template
from ck_gen.inductor.prebuilt import Prebuilt
from ck_gen.inductor.prebuilt_files import with_prebuilt
from ck_gen.inductor.targets import MM, TARGETS, Target, targets_in
from ck_gen.inductor.wheel_headers import changed_headers
from ck_gen.inductor.wmma_lists import WmmaOp
from ck_gen.io.files import read_bytes
from ck_gen.io.paths import files_below
from ck_gen.parse.outlines import read_names
from ck_gen.parse.session import Session, open_session

_RUNTIME = Path(__file__).parent / "ck4inductor"
# Inductor compiles against the first two. Its standalone runner includes the third's sources.
_COPIED_FOLDERS = ("include", "library/include", "library/src/utility")
_HOST_TENSOR = "ck/library/utility/host_tensor.hpp"


def package_files(
    tree: CkTree, gpus: Sequence[Gpu], wheel: WheelContents, prebuilt: Prebuilt | None
) -> dict[str, bytes]:
    contents = {
        str(file.relative_to(_RUNTIME)): file.read_bytes() for file in _RUNTIME.rglob("*.py")
    }
    del contents["_limits.py"]
    for file in Path(limits.__file__).parent.glob("*.py"):
        contents[f"_limits/{file.name}"] = file.read_bytes()
    for folder in _COPIED_FOLDERS:
        for file in files_below(tree.root / folder):
            contents[str(file.relative_to(tree.root))] = read_bytes(file)
    contents |= {f"include/{path}": text for path, text in changed_headers(tree, gpus).items()}
    with open_session(tree, gpus[0]) as session:
        contents["include/ck/config.h"] = cpp.config_header(tree, gpus, _bridge(session)).encode()
        orders = {
            target.family.family: argument_order(target, rendered_template(session, target))
            for target in targets_in(tree)
        }
    for family, target in TARGETS.items():
        xdl = [op for op in wheel.ops if op.kernel.family == family]
        wmma = [op for op in wheel.wmma if op.kernel.family == family]
        contents[f"data/{family}.json"] = _op_table(target, xdl, gpus[0])
        contents[f"data/{family}_wmma.json"] = _op_table(target, wmma, gpus[0])
        orders[f"{family}_wmma"] = argument_order(target, wmma[0].rendered_as) if wmma else []
    contents["data/preselected.json"] = _op_table(MM, preselect(wheel.ops), gpus[0])
    contents["data/argument_order.json"] = _data.seal(orders)
    hip = prebuilt.toolchain.hip_version if prebuilt else ""
    facts = {"name": gpus[0].model, "fp8": gpus[0].fp8, "prebuilt_with_hip": hip}
    contents["data/gpu.json"] = _data.seal(facts)
    left_out = [{**place._asdict(), "reason": reason} for place, reason in wheel.left_out.items()]
    contents["data/left_out.json"] = json.dumps(left_out, indent=1).encode()
    return with_prebuilt(contents, prebuilt) if prebuilt else contents


def _bridge(session: Session) -> str:
    """Declarations that PyTorch's sources expect in `ck`, and that this tree lacks there."""
    if not session.tree.header(_HOST_TENSOR):
        return ""
    return render("inductor/bridge.h", present=read_names(session, _HOST_TENSOR))


def _fields(op: WheelOp | WmmaOp, gpu: Gpu) -> dict[str, object]:
    if isinstance(op, WmmaOp):
        provenance: Provenance = op.entry.id, None, None
    else:
        provenance = op.id, op.parent_id, "+".join(op.changes) or None
    needs = op.kernel.requirements(gpu)
    multiples = [multiple for multiple in needs.multiples if multiple.of > 1]
    return op_fields(op.kernel) | {
        "provenance": provenance,
        "is_wmma": isinstance(op, WmmaOp),
        "vectors": tuple((each.size, each.of) for each in multiples if each.rule == "vector"),
        "tiles": tuple((each.size, each.of) for each in multiples if each.rule != "vector"),
        "least_k": needs.least_k,
        "prebuilt": None if isinstance(op, WmmaOp) else op.prebuilt,
    }


def _op_table(target: Target, ops: Iterable[WheelOp | WmmaOp], gpu: Gpu) -> bytes:
    """Each op as the numbers of its values, in the order of its class's fields."""
    names = [field.name for field in dataclasses.fields(target.op_class)]
    numbers: dict[tuple[type, object], int] = {}  # by type too, since Python takes True for 1
    rows = [
        [numbers.setdefault((type(op[name]), op[name]), len(numbers)) for name in names]
        for op in (_fields(each, gpu) for each in ops)
    ]
    return _data.seal({"values": [value for _, value in numbers], "rows": rows})
