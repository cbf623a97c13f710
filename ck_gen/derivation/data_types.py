"""The types that values pass through between an instance's inputs and its output."""

from ck_gen.ck.gpus import Gpu
from ck_gen.derivation.epilogues import choose_epilogue, ds_of, epilogue_name, is_known
from ck_gen.derivation.request import NoInstanceError
from ck_gen.errors import counted
from ck_gen.families.shared.tiled import Fields
from ck_gen.problems.dtypes import FP8_TYPES, data_type
from ck_gen.problems.requirements import Violation


def with_inner_types(given: Fields, gpu: Gpu) -> Fields:
    """None of those that it adds loses precision."""
    fields = dict(given)
    a_dtype, b_dtype = _multiplied_as(fields["a_dtype"], fields["b_dtype"])
    # No instruction mixes types but fp8, so one that is given decides the other.
    if b_dtype not in FP8_TYPES:
        a_dtype = b_dtype = fields.get("a_compute_dtype") or fields.get("b_compute_dtype", a_dtype)
    fields.setdefault("a_compute_dtype", a_dtype)
    fields.setdefault("b_compute_dtype", b_dtype)
    instruction = gpu.instructions.get(fields["a_compute_dtype"])
    fields.setdefault("acc_dtype", instruction.sums_in if instruction else "f32")

    c_op = fields.get("c_op", "PassThrough")
    if c_op == "PassThrough":
        if fields.get("d_dtypes"):
            raise NoInstanceError(Violation("epilogue", "d_dtypes needs a c_op that takes them"))
        return {"shuffle_dtype": _plain_shuffle_dtype(fields)} | fields
    if is_known(name := epilogue_name(c_op)):
        return fields | _epilogue_fields(name, fields)
    return {"shuffle_dtype": fields["acc_dtype"]} | fields


def _multiplied_as(a_dtype: str, b_dtype: str) -> tuple[str, str]:
    if {a_dtype, b_dtype} <= FP8_TYPES:
        return a_dtype, b_dtype
    a, b = data_type(a_dtype), data_type(b_dtype)
    choices = (a_dtype, b_dtype, "f16", "f32")
    holding = next((c for c in choices if data_type(c).holds(a) and data_type(c).holds(b)), a_dtype)
    return holding, holding


def _plain_shuffle_dtype(fields: Fields) -> str:
    """The output's type takes the least LDS, but CK converts an integer sum only to some."""
    c_dtype: str = fields["c_dtype"]
    if fields["acc_dtype"] == "i32":
        return "f32" if data_type(c_dtype).exponent_bits else "i32"
    # Inductor scales a sum of fp8 products after the shuffle, when it is far beyond f16's range.
    return "f32" if c_dtype == "f16" and fields["a_compute_dtype"] in FP8_TYPES else c_dtype


def _epilogue_fields(name: str, fields: Fields) -> Fields:
    c_dtype, d_dtypes = fields["c_dtype"], fields.get("d_dtypes", ())
    if "shuffle_dtype" in fields:
        shuffle_dtypes = [fields["shuffle_dtype"]]
    else:
        shuffle_dtypes = [fields["acc_dtype"], *(["f32"] if fields["acc_dtype"] == "i32" else [])]
        if fields["a_compute_dtype"] == c_dtype and data_type(c_dtype).bits > 8:
            shuffle_dtypes.append(c_dtype)
    if chosen := choose_epilogue(fields["c_op"], c_dtype, d_dtypes, shuffle_dtypes):
        return chosen._asdict()
    if len(d_dtypes) != ds_of(name):
        fault = f"{name} takes {counted(ds_of(name), 'D tensor')}, but d_dtypes has {len(d_dtypes)}"
    else:
        with_ds = f" and d_dtypes = {d_dtypes}" if d_dtypes else ""
        fault = f"CK has no {name} for c_dtype = {c_dtype}{with_ds}"
    raise NoInstanceError(Violation("epilogue", fault))
