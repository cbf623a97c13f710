"""What an instance's `GetTypeString()` prints, which is how logs and bug reports name it."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_LABELLED = re.compile(r"(\w+): ?(\w+)")
_LISTED = re.compile(r"\s*(\w+(?:<\w+(?=<))?)\s*<([^<>]*)>")  # a wrapper's has two names
# CK computes these, and not alike on each GPU or in each version.
_COMPUTED = {"BlkGemmPipelinePrefetchStages", "Kpack", "KPack"}


class TypeString(NamedTuple):
    """Such as `Name<1, 2> Label: 3, Other: 4`."""

    name: str
    values: tuple[str, ...]
    labelled: Mapping[str, str]
    has_labels_inside: bool = False
    """Whether those stand within the brackets too."""
    text: str = ""
    """The whole of one that has yet another form."""

    @classmethod
    def of(cls, name: str, values: Iterable[object], **labelled: object) -> "TypeString":
        return cls(name, tuple(map(str, values)), {k: str(v) for k, v in labelled.items()})

    @classmethod
    def read(cls, text: str) -> "TypeString | None":
        if not (listed := _LISTED.match(text)):
            return None
        values = [value.strip() for value in listed[2].split(",") if ":" not in value]
        return cls(listed[1], tuple(values), dict(_LABELLED.findall(text)))

    @classmethod
    def exactly(cls, text: str) -> "TypeString":
        read = cls.read(text)
        assert read is not None
        return read._replace(text=text)

    def plus(self, **labelled: object) -> "TypeString":
        more = {label: str(value) for label, value in labelled.items()}
        return self._replace(labelled={**self.labelled, **more})

    def fits(self, given: "TypeString") -> bool:
        """Other versions of CK print a value more or less at the end, and other labels."""
        labels = self.labelled.keys() & given.labelled.keys() - _COMPUTED
        return (
            self.name == given.name
            and len(given.values) >= len(self.values) - 1
            and all(own == other for own, other in zip(self.values, given.values, strict=False))
            and all(extra == "1" for extra in given.values[len(self.values) :])
            and all(self.labelled[label] == given.labelled[label] for label in labels)
        )

    def __str__(self) -> str:
        if self.text:
            return self.text
        labels = [f"{label}: {value}" for label, value in self.labelled.items()]
        if self.has_labels_inside:
            return f"{self.name}<{', '.join([*self.values, *labels])}>"
        return f"{self.name}<{', '.join(self.values)}> {', '.join(labels)}".rstrip()
