"""The options of a compile command that can change what a source means."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from ck_gen.errors import CkGenError
from ck_gen.io.includes import FOLDER_FLAGS
from ck_gen.io.inputs import Inputs
from ck_gen.io.paths import absolute
from ck_gen.io.text import read_text

_FILE_FLAGS = ("-include", "-imacros")
_WITH_A_VALUE = (*FOLDER_FLAGS, *_FILE_FLAGS, "-D", "-U")
_LONG_NAMES = {
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--include": "-include",
    "--imacros": "-imacros",
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--std": "-std=",
    "-target": "--target=",
}
# These change the language or define macros.
_APPLIED = re.compile(
    r"-std=.+|-O[0-3sgz]?|-Ofast|-pthread|-march=.+|--target=.+"
    r"|-m(no-)?(avx|amx|sse|ssse|fma|f16c|bmi|popcnt|lzcnt|aes|pclmul|sha).*"
    r"|-f(no-)?((un)?signed-char|short-enums|short-wchar|exceptions|rtti|fast-math|finite-math-only"
    r"|char8_t|openmp(=lib.*)?|sanitize=.+|pic|PIC|gpu-rdc|ms-extensions|pack-struct.*"
    r"|template-depth=.+|constexpr-(depth|steps)=.+|bracket-depth=.+)"
)
# These would have the compiler read other files, or for another machine.
_REFUSED = re.compile(
    r"-(-sysroot|isysroot|iprefix|iwith|ivfsoverlay|isystem-after|cxx-isystem|nostdinc|-config"
    r"|specs|fmodule-file|fmodule-map-file).*|-I-|-undef|-m32|-fmodules|-stdlib=libc\+\+"
)
_HANDING_ON = ("-Xclang", "-Xpreprocessor", "-Xarch_host")
_WITH_AN_IDLE_VALUE = ("-o", "-MF", "-MT", "-MQ", "-mllvm", "-Xlinker", "-Xarch_device")
_DEEPEST_RESPONSE_FILE = 10


def split_command(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise CkGenError(f"its compile command can't be read: {error}") from None


def reading_options(words: list[str], folder: Path, inputs: Inputs) -> Iterator[str]:
    """Each as one word, and with absolute paths. `folder` is where the command runs."""
    plain = list(_plain_words(words, folder, inputs))
    remaining = iter(plain)
    for word in remaining:
        flag = next((flag for flag in _WITH_A_VALUE if word.startswith(flag)), None)
        if word == "-include-pch":
            # Build tools name the header's source too, which serves as well.
            if "-include" not in plain:
                raise CkGenError("ck-gen can't apply -include-pch; -include the header instead")
            next(remaining, "")
        elif _REFUSED.fullmatch(word):
            raise CkGenError(f"ck-gen can't apply {word}, which its compile command has")
        elif word in _WITH_AN_IDLE_VALUE:
            next(remaining, "")
        elif _APPLIED.fullmatch(word):
            yield word
        elif flag:
            yield flag + _value(
                flag, word.removeprefix(flag) or next(remaining, ""), folder, inputs
            )


def _value(flag: str, value: str, folder: Path, inputs: Inputs) -> str:
    if flag in _FILE_FLAGS:
        inputs.add_paths(folder / value)
        # A forced include that is not a file here is a name for the compiler to look up.
        return str(absolute(folder / value)) if (folder / value).is_file() else value
    if flag in FOLDER_FLAGS:
        inputs.add(f"link:{(folder / value).absolute()}")
        return str(absolute(folder / value))
    return value


def _plain_words(words: list[str], folder: Path, inputs: Inputs, depth: int = 0) -> Iterator[str]:
    """Without response files, long names, and options that only hand on others."""
    if depth > _DEEPEST_RESPONSE_FILE:
        raise CkGenError("its response files include each other without end")
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word.startswith("@"):
            inputs.add_paths(file := folder / word[1:])
            yield from _plain_words(split_command(read_text(file)), folder, inputs, depth + 1)
        elif word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        elif name in _LONG_NAMES:
            yield _LONG_NAMES[name] + (value if equals else next(remaining, ""))
        elif word not in _HANDING_ON:
            yield word
