"""The files of the `ck4inductor` package."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from ck_gen.ck.gpus import Gpu
from ck_gen.ck.tree import CkTree
from ck_gen.emit import cpp
from ck_gen.emit.render import render
from ck_gen.errors import CkGenError, Location
from ck_gen.inductor.ck4inductor import _data
from ck_gen.inductor.contents import WheelContents, WheelOp, preselect
from ck_gen.inductor.guards import guarded_header
from ck_gen.inductor.ops import argument_order, op_fields
from ck_gen.inductor.targets import MM, TARGETS, Target
from ck_gen.io.files import read_bytes
from ck_gen.io.paths import files_below
from ck_gen.parse.outlines import read_declarations, read_names
from ck_gen.parse.session import Session, open_session

_RUNTIME = Path(__file__).parent / "ck4inductor"
# Inductor compiles against the first two. Its standalone runner includes the third's sources.
_COPIED_FOLDERS = ("include", "library/include", "library/src/utility")
_HOST_TENSOR = "ck/library/utility/host_tensor.hpp"


def package_files(tree: CkTree, gpus: Sequence[Gpu], wheel: WheelContents) -> dict[str, bytes]:
    contents = {
        str(file.relative_to(_RUNTIME)): file.read_bytes() for file in _RUNTIME.rglob("*.py")
    }
    for folder in _COPIED_FOLDERS:
        for file in files_below(tree.root / folder):
            contents[str(file.relative_to(tree.root))] = read_bytes(file)
    for target in TARGETS.values():
        contents[f"include/{target.header}"] = guarded_header(tree, target)
    with open_session(tree, gpus[0]) as session:
        contents["include/ck/config.h"] = cpp.config_header(tree, gpus, _bridge(session)).encode()
        orders = {family: _order(session, target) for family, target in TARGETS.items()}
    contents["data/argument_order.json"] = _data.seal(orders)
    contents["data/gpu.json"] = _data.seal({"fp8": gpus[0].fp8})
    for family, target in TARGETS.items():
        own = [op for op in wheel.ops if op.kernel.family == family]
        contents[f"data/{family}.json"] = _op_table(target, own)
    contents["data/preselected.json"] = _op_table(MM, preselect(wheel.ops))
    left_out = [{**place._asdict(), "reason": reason} for place, reason in wheel.left_out.items()]
    contents["data/left_out.json"] = json.dumps(left_out, indent=1).encode()
    return contents


def _bridge(session: Session) -> str:
    """Declarations that PyTorch's sources expect in `ck`, and that this tree lacks there."""
    if not session.tree.header(_HOST_TENSOR):
        return ""
    return render("inductor/bridge.h", present=read_names(session, _HOST_TENSOR))


def _order(session: Session, target: Target) -> object:
    for operation in read_declarations(session, target.header):
        if operation.short_name == target.template:
            return argument_order(target, operation)
    raise CkGenError(f"declares no {target.template}, which Inductor uses", Location(target.header))


def _op_table(target: Target, ops: Sequence[WheelOp]) -> bytes:
    """Each op as the numbers of its values, in the order of its class's fields."""
    names = [field.name for field in dataclasses.fields(target.op_class)]
    numbers: dict[object, int] = {}
    rows = []
    for op in ops:
        fields = op_fields(op.kernel)
        fields["provenance"] = (op.id, op.parent_id, "+".join(op.rules) or None)
        rows.append([numbers.setdefault(fields[name], len(numbers)) for name in names])
    return _data.seal({"values": list(numbers), "rows": rows})
