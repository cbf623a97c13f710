"""Check a library's name, which is also its C++ namespace."""

import re

from ck_gen.catalog.catalog import Catalog
from ck_gen.ck.tree import CkTree
from ck_gen.emit.launcher import namespace_of
from ck_gen.emit.library_plan import DEFAULT_NAME
from ck_gen.errors import UsageError
from ck_gen.parse.session import Session, open_session

# The compiler would accept these, but the library would then mix with what they name.
_RESERVED = ("ck", "ck_tile", "hip", "std", "main")
# What a program includes beside the library. CMake turns the GNU extensions on by default.
_TRIAL = """#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include "ck/ck.hpp"
namespace {namespace} {{ struct Entry; }}
{namespace}::Entry* entry;
"""


def require_free_name(name: str, tree: CkTree, catalog: Catalog) -> None:
    if name == DEFAULT_NAME:
        return
    is_word = re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", name)
    if not is_word or namespace_of(name) in _RESERVED:
        raise _refusal(name, "")
    with open_session(tree, catalog.gpu, catalog.context.compiler) as session:
        # If even the default name fails, the name isn't the cause.
        if _fails(session, name) and not _fails(session, DEFAULT_NAME):
            raise _refusal(name, f", since {namespace_of(name)} already means something in C++")


def _fails(session: Session, name: str) -> bool:
    source, text = session.folder / f"name_{name}.cpp", _TRIAL.format(namespace=namespace_of(name))
    job = session.job("first_error", source, session.arguments(["-std=gnu++20"]), text=text)
    return bool(session.answer(job))


def _refusal(name: str, cause: str) -> UsageError:
    return UsageError(
        f"'{name}' can't name a library and its namespace{cause}; try one like my_kernels"
    )
