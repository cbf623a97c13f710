"""The fields by which people choose among instances, also of operations that have no family."""

import functools
import re

from ck_gen.ck.names import brief
from ck_gen.families import all_families, family_of
from ck_gen.model import Instance, Operation
from ck_gen.problems.dtypes import without_fp8_kind
from ck_gen.problems.signature import named_order

# What other operations call a field, beside the names that the families know.
_OTHER_NAMES = {
    "a_dtype": "InDataType A0DataType AsDataType",
    "b_dtype": "WeiDataType B0DataType BsDataType",
    "c_dtype": "OutDataType E1DataType HDataType",
    "a_layout": "InLayout A0Layout AsLayout",
    "b_layout": "WeiLayout B0Layout BsLayout",
    "c_layout": "OutLayout E1Layout HLayout",
    "m_per_block": "Gemm0MPerBlock",
    "n_per_block": "Gemm0NPerBlock LPerBlock",
    "k_per_block": "Gemm0KPerBlock",
    "a_cluster": "ABlockTransferThreadClusterLengths_K0_M_K1",
    "b_cluster": "BBlockTransferThreadClusterLengths_K0_N_K1",
    "padding": "GemmSpecialization",
    "pipeline": "PipelineVer BlkGemmPipelineVersion",
    "scheduler": "LoopSched",
    "specialization": "ConvBackwardDataSpecialization ConvBackwardWeightSpecialization",
}
_LONGEST_NAME = 100
_LONGEST_KIND = 44
SUMMARY_FIELDS = ("dtype", "layout", "tile")
HEADINGS = {"block_size": "block", "specialization": "conv"}


@functools.cache
def parameters_by_field() -> dict[str, list[str]]:
    """Every name that CK's templates have for each field.

    A family that names its operands in another order means other things by some, such as
    `InDataType`. So it adds only the fields that no other has.
    """
    names: dict[str, list[str]] = {}
    usual = [family for family in all_families() if named_order(family.op) == "abc"]
    of_usual = {field for family in usual for field in family.parameter_names()}
    for family in dict.fromkeys((*usual, *all_families())):
        for field, parameter in family.parameter_names().items():
            if family in usual or field not in of_usual:
                names.setdefault(field, []).append(parameter)
    for field, others in _OTHER_NAMES.items():
        names[field] += others.split()
    return names


@functools.cache
def field_of(parameter: str, operation: Operation) -> str:
    """The field for one of CK's parameters, or else its own name."""
    if (family := family_of(operation)) and parameter in family.field_names():
        return family.plain_field_names().get(parameter, parameter)
    for field, names in parameters_by_field().items():
        if parameter in names:
            return field
    return parameter


@functools.cache
def positions(operation: Operation) -> dict[str, int]:
    """The place among the arguments of each field, and of each parameter by CK's name."""
    found = {parameter.name: index for index, parameter in enumerate(operation.parameters)}
    for field, names in parameters_by_field().items():
        if present := [name for name in names if name in found]:
            found[field] = found[present[0]]
    if family := family_of(operation):
        own = family.plain_field_names().items()
        found |= {field: found[name] for name, field in own if name in found}
    return found


def _operands(operation: Operation) -> str:
    family = family_of(operation)
    return named_order(family.op if family else "")


def column(instance: Instance, field: str) -> str:
    """A field in its short spelling; empty if the operation has no such field."""
    if (index := positions(instance.operation).get(field)) is not None:
        value, family = instance.arguments[index], family_of(instance.operation)
        if family and field in family.converted_fields and isinstance(value, int):
            value *= family.unit_of(instance.values)
        return brief(value)
    for name, value in instance.nested:
        if name == field or name in parameters_by_field().get(field, ()):
            return brief(value)
    match field:
        case "dtype":
            types = [
                column(instance, f"{operand}_dtype") for operand in _operands(instance.operation)
            ]
            return types[0] if len(set(types)) == 1 else "/".join(filter(None, types))
        case "layout":
            layouts = [
                column(instance, f"{operand}_layout") for operand in _operands(instance.operation)
            ]
            if set(layouts) <= {"Row", "Col"}:
                return "".join(layout[0] for layout in layouts).lower()
            return "/".join(filter(None, layouts))
        case "tile":
            sizes = [column(instance, f"{dimension}_per_block") for dimension in "mnk"]
            return "x".join(filter(None, sizes))
        case "k_per_block" if {"K0PerBlock", "K1"} <= positions(instance.operation).keys():
            return str(int(column(instance, "K0PerBlock")) * int(column(instance, "K1")))
        case "c_vector":
            return column(instance, "c_vectors").partition("x")[0]
    return ""


def abbreviated(instance: Instance, field: str) -> str:
    """A field as a table shows it, to fit 80 columns."""
    text = column(instance, field)
    match field:
        case "dtype":
            return without_fp8_kind(text)
        case "layout" if text.count("/") == 2:
            return text.rpartition("/")[0]  # a convolution's output follows its input
        case "scheduler":
            return text.removesuffix("wave").lower()
        case "padding":
            return text.removesuffix("Padding").replace("Default", "none")
        case "specialization":
            return text.removeprefix("Filter").replace("Stride", "S").replace("Pad", "P")
    return text


def readable_name(instance: Instance, id_: str) -> str:
    """A C++ identifier that tells what an instance is, and ends in its id."""
    family = family_of(instance.operation)
    template = instance.operation.short_name.removeprefix("Device")
    kind = family.family if family else template[:_LONGEST_KIND]
    fields = ("dtype", "layout", "tile", "pipeline", "scheduler", "padding", "specialization")
    words = (column(instance, field) for field in fields)
    text = "_".join([kind, *(word for word in words if word != "Default")])
    room = _LONGEST_NAME - len(f"_{id_}")
    return f"{identifier(text)[:room].rstrip('_')}_{id_}"


def identifier(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")
