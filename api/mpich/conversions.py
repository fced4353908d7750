"""Prints conversions.h: for each kind of value, KIND_from_mpich and KIND_to_mpich."""

from __future__ import annotations

import re
from pathlib import Path

from constants import constants
from table import C_TYPES, HANDLES, functions

FLAGS = ("amode", "assertion")


def standard_values() -> dict[str, int]:
    headers = (Path(__file__).resolve().parents[2] / "include/rcoll_mpi").glob("*.h")
    pattern = r"(?:#define (\w+) (?:\w+\(\w+, )?\(?|(MPI_T_\w+) = )(-?\d\w*)"
    return {macro or member: int(value, 0)
            for header in headers for macro, member, value in re.findall(pattern, header.read_text())}


def one_to_one(pairs: dict[int, int]) -> dict[int, int]:
    """Makes the conversion a permutation. A number that is a constant only in the other ABI must not become
    that constant, so it maps to a number that is a constant only in this one. Every value then comes back."""
    return {**pairs, **dict(zip(sorted(set(pairs.values()) - set(pairs)),
                                sorted(set(pairs) - set(pairs.values()))))}


def switch(value: str, pairs: dict[int, int], cast: str = "") -> str:
    cases = "".join(f"    case {old}: return {cast}{new};\n" for old, new in pairs.items())
    return f"    switch ({value}) {{\n{cases}    }}\n"


def define(result: str, name: str, parameter: str, body: str) -> None:
    print(f"\nstatic inline {result} {name}({parameter} value)\n{{\n{body}\n}}")


def define_handle(kind: str, pairs: dict[int, int]) -> None:
    """The handle of an object that is not predefined is its number. MPICH's own start above all of those."""
    c_type, prefix = HANDLES[kind], "standard." + HANDLES[kind].replace("Datatype", "Type")
    define(c_type, f"{kind}_from_mpich", "int",
           f"    if (value >= FIRST_OBJECT && value < NUMBER_LIMIT)\n"
           f"        return {prefix}_fromint(value);\n"
           + switch("value", pairs, f"({c_type})") + "    return NULL;")
    define("int", f"{kind}_to_mpich", c_type,
           f"    if (!is_predefined(value))\n        return {prefix}_toint(value);\n"
           + switch("(intptr_t)value", {new: old for old, new in pairs.items()}) + "    return 0;")


def define_integer(kind: str, direction: str, pairs: dict[int, int]) -> None:
    if kind in FLAGS:
        bits = "".join(f" | (value & {old} ? {new} : 0)" for old, new in pairs.items())
        body = f"    return (value & ~{sum(pairs)}){bits};"
    else:
        other = f"added_error_{direction}(value)" if kind == "error" else "value"
        body = switch("value", one_to_one(pairs)) + f"    return {other};"
    c_type = C_TYPES[kind] if kind == "view_offset" else "int"
    define(c_type, f"{kind}_{direction}", c_type, body)


def main() -> None:
    print("#define STANDARD_FUNCTIONS(X)", *(f"X({function.name})" for function in functions()))
    for values in constants().values():
        for name, value in values.items():
            print(f"#define MPICH_{name[4:]} ({value})")
    print('\n#include "api/mpich/standard.h"')
    standard = standard_values()
    for kind, values in constants().items():
        pairs = {value: standard[name] for name, value in values.items() if name in standard}
        if kind in HANDLES and kind != "file":
            define_handle(kind, pairs)
        elif kind not in ("file", "int"):
            define_integer(kind, "from_mpich", pairs)
            define_integer(kind, "to_mpich", {new: old for old, new in pairs.items()})


main()
