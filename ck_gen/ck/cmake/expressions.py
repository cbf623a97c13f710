"""CMake's generator expressions, which it evaluates only for real targets."""

import re

_INNERMOST = re.compile(r"\$<(\w+):([^<>]*)>")
# What each question finds in a release build of CK.
_ANSWERS = {
    "CONFIG": {"Release"},
    "COMPILE_LANGUAGE": {"CXX", "HIP"},
    "CXX_COMPILER_ID": {"Clang"},
    "PLATFORM_ID": {"Linux"},
    "NOT": {"0"},
    "OR": {"1"},
}
_FALSE = re.compile(r"|0|OFF|NO?|FALSE|IGNORE|(.*-)?NOTFOUND", re.IGNORECASE)


def evaluated(text: str) -> str:
    """An expression that isn't known here stays as it is."""
    while (simpler := _INNERMOST.sub(_value, text)) != text:
        text = simpler
    return text


def _value(expression: re.Match[str]) -> str:
    name, argument = expression.groups()
    if name in _ANSWERS:
        return "0" if _ANSWERS[name].isdisjoint(argument.split(",")) else "1"
    match name:
        case "1" | "BUILD_INTERFACE":
            return argument
        case "0" | "INSTALL_INTERFACE":
            return ""
        case "AND":
            return "0" if "0" in argument.split(",") else "1"
        case "BOOL":
            return "0" if _FALSE.fullmatch(argument) else "1"
    return expression[0]
