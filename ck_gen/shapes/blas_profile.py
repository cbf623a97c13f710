"""The GEMMs in the profiles of hipBLASLt and rocBLAS. Each entry is one item of a YAML list."""

import re

import attrs
import yaml

from ck_gen.problems.shape import Shape
from ck_gen.shapes.blas import bench_shape
from ck_gen.shapes.log_options import Options
from ck_gen.shapes.skipped import SkipError

_ITEM = re.compile(r"( *)- +(\{|\w+:\s)")
_FLOW_ITEM = re.compile(r"- *\{")
_FUNCTION = re.compile(r"""[\s{,"'](rocblas_)?function["']?:""")
# rocBLAS names the type in the function, unless that ends in _ex.
_ROCBLAS_FUNCTION = re.compile(r"rocblas_(?P<type>[hsdcz]?)(?P<name>gemm\w*?)(_64)?")
_ALWAYS_WRITTEN = (
    *("--transA", "--transB"),
    *(f"--{matrix}_type --precision" for matrix in "abd"),
)
_LONGEST_ENTRY = 8192


def continues(first_line: str, line: str) -> bool:
    """Whether a line belongs to the entry that another began, as after a formatter has run."""
    item = _ITEM.match(first_line)
    if not item or first_line.rstrip().endswith("}"):
        return False
    return line.lstrip()[:1] in "#" or line.startswith((f"{item[1]} ", f"{item[1]}}}"))


def entry_in(text: str) -> str:
    """Without what a launcher puts before each line. Empty if there is none."""
    if not ("function" in text and _FUNCTION.search(text)):
        return ""
    if _ITEM.match(text):
        return text
    return text[item.start() :] if (item := _FLOW_ITEM.search(text)) else ""


def profile_shape(entry: str) -> Shape:
    """Its keys are the options of the tool's benchmark."""
    values = _values(entry)
    options = {f"--{key}": value for key, value in values.items()}
    options |= {f"-{size.lower()}": values[size] for size in "MNK" if size in values}
    if function := values.get("rocblas_function"):
        named = _ROCBLAS_FUNCTION.fullmatch(function)
        options["--function"] = named["name"] if named else function
        options |= {"--precision": named["type"]} if named and named["type"] else {}
    given = Options(options)
    is_gemm = re.search("gemm|matmul", given.text("--function"))
    if is_gemm and not all(map(given.has, _ALWAYS_WRITTEN)):
        raise SkipError("an entry that lacks a type or a transposition, and so seems cut off")
    return attrs.evolve(bench_shape(given, ""), calls=given.number("--call_count", default=1))


def _values(entry: str) -> dict[str, str]:
    if len(entry) > _LONGEST_ENTRY:
        raise SkipError(f"an entry of more than {_LONGEST_ENTRY:,} characters")
    try:
        # This loader makes only strings, lists and dictionaries.
        (values,) = yaml.load(entry, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError):
        raise SkipError("an entry that is cut off, or no valid YAML") from None
    if not (isinstance(values, dict) and all(isinstance(each, str) for each in values.values())):
        raise SkipError("an entry with lists in the place of values")
    return values
