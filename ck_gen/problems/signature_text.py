"""Read a signature from the `dtype` and the `layout` that a shape or a table's row has."""

import functools
import re

import attrs

from ck_gen.ck.names import CONV_LAYOUTS, ELEMENTWISE, GEMM_LAYOUTS, layout_names, problem_layout
from ck_gen.problems.dtypes import DataType, data_type, dtype_name, with_fp8_kind
from ck_gen.problems.signature import (
    MX_SCALES,
    STEPS,
    Epilogue,
    Operand,
    Permuted,
    Preshuffled,
    Scales,
    Signature,
    bias_layout,
    named_order,
)

_LAYOUTS = {name.lower(): name for name in (*GEMM_LAYOUTS.names, *CONV_LAYOUTS.names)}
_SIZE = "([0-9]{1,9})"
_MX = "+scale1x1x32+e8m0+e8m0"
COMMON_WORDS = ("rowwise", "tensorwise", "scale1x128x128", "mx", "bias", "preshuffled16x16", "Gelu")


def in_short(dtype: str) -> str:
    """For messages. Tables have the long form."""
    return dtype.replace("+MultiplyMultiply+f32+f32+Row+Col", "+rowwise").replace(_MX, "+mx")


def short_dtype(signature: Signature) -> str:
    """Its `dtype` with the words `rowwise`, `bias` and `mx`, as far as they say the same."""
    steps, name, others = [], signature.epilogue.name, []
    for d, role in zip(signature.ds, signature.d_roles, strict=True):
        if role == "a_scales":
            steps.append("rowwise")
            name = name.removeprefix("MultiplyMultiply")
        elif role == "bias":
            steps.append("bias" if d.dtype == signature.c.dtype else f"bias:{d.dtype}")
            name = name.removeprefix("Add")
        elif role == "ds":
            others.append(d)
    if not steps or others:
        return signature.dtype.replace(_MX, "+mx")
    types, *words = attrs.evolve(signature, ds=(), epilogue=Epilogue()).dtype.split("+")
    return "+".join(filter(None, [types, *steps, name, *words]))


@functools.lru_cache(maxsize=1024)
def normal_dtype(text: str) -> str:
    """The types of A, B and C in their short names, and only one if they agree."""
    types, *words = (word.strip() for word in text.split("+"))
    names = [dtype_name(name) or name.strip() for name in types.split("/")]
    return "+".join(["/".join(names if len(set(names)) > 1 else names[:1]), *words])


@functools.lru_cache(maxsize=4096)
def parse_signature(op: str, dtype: str, layout: str, fp8: str) -> Signature:
    """`fp8` is the kind that a plain `f8` means.

    A word that means nothing else names an epilogue. So a mistyped one gives a signature that no
    instance has, and the message about that lists those that there are.
    """
    return _Reader(op, dtype, problem_layout(layout), fp8).signature()


class _Reader:
    def __init__(self, op: str, dtype: str, layout: str, fp8: str) -> None:
        self._op, self._fp8 = op, fp8
        types, *self._words = normal_dtype(dtype).split("+")
        pairs = zip(self._types(types, 3), (*layout_names(layout), "", "")[:3], strict=True)
        named = {name: Operand(*pair) for name, pair in zip(named_order(op), pairs, strict=True)}
        self._a, self._b, self._c = named["a"], named["b"], named["c"]
        self._ds = self._take_ds()
        self._epilogue = ""
        self._steps: set[str] = set()
        self._shuffled_as: DataType | None = None

    def signature(self) -> Signature:
        while self._words:
            self._read(self._words.pop(0))
        name = self._epilogue or "PassThrough"
        if "stage2" in self._steps:  # a layer's dtype names the activation of its first stage
            self._steps.discard("geglu")
        return Signature(
            self._op,
            self._with_scale_layout(self._a),
            self._with_scale_layout(self._b),
            self._c,
            tuple(self._ds),
            Epilogue.named(name),
            self._shuffled_as,
            tuple(step for step in STEPS.get(self._op, ()) if step in self._steps),
        )

    def _type(self, name: str) -> DataType:
        return data_type(with_fp8_kind(dtype_name(name) or name, self._fp8))

    def _types(self, text: str, count: int) -> list[DataType]:
        """One name stands for all. Any other wrong count makes a type that no instance has."""
        names = text.split("/")
        return list(map(self._type, names if len(names) == count else [text] * count))

    def _take_ds(self) -> list[Operand]:
        """The type of each D comes first, and then the layout of each."""
        places = [place for place, word in enumerate(self._words) if word.lower() in _LAYOUTS]
        start = places[0] - len(places) if places else -1
        if start < 0 or places[-1] != places[0] + len(places) - 1:
            return []
        words = self._words[start : places[-1] + 1]
        del self._words[start : places[-1] + 1]
        pairs = zip(words[: len(places)], words[len(places) :], strict=True)
        return [Operand(self._type(name), _LAYOUTS[layout.lower()]) for name, layout in pairs]

    def _read(self, word: str) -> None:
        key, _, value = word.partition(":")
        if sizes := re.fullmatch(f"scale{_SIZE}x{_SIZE}x{_SIZE}", word.lower()):
            self._add_scales(*map(int, sizes.groups()))
        elif sizes := re.fullmatch(f"preshuffled{_SIZE}x{_SIZE}", word.lower()):
            self._b = attrs.evolve(self._b, blocks=Preshuffled(*map(int, sizes.groups())))
        elif sizes := re.fullmatch(f"permute_b{_SIZE}", word.lower()):
            self._b = attrs.evolve(self._b, blocks=Permuted(int(sizes[1])))
        elif word.lower() in STEPS.get(self._op, ()):
            self._steps.add(word.lower())
        elif all(map(dtype_name, word.split("/"))):
            of_a, of_b = self._types(word, 2)
            self._a, self._b = _computed_as(self._a, of_a), _computed_as(self._b, of_b)
        else:
            self._read_keyword(key.lower(), value, word)

    def _read_keyword(self, key: str, value: str, word: str) -> None:
        match key:
            case "a_op":
                self._a = attrs.evolve(self._a, elementwise=value)
            case "b_op":
                self._b = attrs.evolve(self._b, elementwise=value)
            case "shuffle":
                self._shuffled_as = self._type(value)
            case "tensorwise":
                self._add_scales(0, 0, 0)
            case "mx":
                self._a = attrs.evolve(self._a, scales=MX_SCALES)
                self._b = attrs.evolve(self._b, scales=MX_SCALES)
            case "rowwise" if self._op == "moe":  # it scales its sums before their activation
                self._add_scales(1, 1, 0)
            case "rowwise":  # CK takes B's factors as one row, and A's as one column
                self._epilogue += "MultiplyMultiply"
                self._ds += [Operand(data_type("f32"), layout) for layout in ("Row", "Col")]
            case "bias":  # CK takes it as a D whose other strides are 0
                self._epilogue += "Add"
                dtype = self._type(value) if value else self._c.dtype
                self._ds.append(Operand(dtype, bias_layout(self._c.layout)))
            case _:  # CK names a fused epilogue after its steps, as in AddRelu
                self._epilogue += ELEMENTWISE.short(word) or word

    def _add_scales(self, m: int, n: int, k: int) -> None:
        """The types of the factors follow, unless both are f32."""
        names = ["f32", "f32"]
        if len(list(filter(dtype_name, self._words[:2]))) == 2:
            names, self._words = self._words[:2], self._words[2:]
        of_a, of_b = map(self._type, names)
        self._a = attrs.evolve(self._a, scales=Scales(of_a, m, k))
        self._b = attrs.evolve(self._b, scales=Scales(of_b, n, k))

    def _with_scale_layout(self, operand: Operand) -> Operand:
        """Factors lie like their matrix, except those of MX and beside a preshuffled B."""
        if not (operand.scales and operand.scales.k):
            return operand
        if operand.scales._replace(layout=MX_SCALES.layout) == MX_SCALES:
            return attrs.evolve(operand, scales=MX_SCALES)
        layout = "Col" if isinstance(self._b.blocks, Preshuffled) else operand.layout
        return attrs.evolve(operand, scales=operand.scales._replace(layout=layout))


def _computed_as(operand: Operand, dtype: DataType) -> Operand:
    return attrs.evolve(operand, computed_as=None if dtype == operand.dtype else dtype)
