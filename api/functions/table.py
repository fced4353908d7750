"""Reads functions.txt, whose opening comment explains the rows."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

HANDLES = {kind: "MPI_" + kind.capitalize() for kind in (
    "comm", "datatype", "errhandler", "file", "group", "info", "message", "op", "request", "session", "win")}
# Integers of which some or all values are constants of mpi.h, and so differ from one ABI to another.
ENUMERATED = (
    "amode", "assertion", "binding", "combiner", "comparison", "darg", "distribution", "error", "keyval",
    "lock_type", "order", "pvar_class", "rank", "scope", "split_type", "tag", "thread_level", "topology",
    "typeclass", "verbosity", "whence")
# C passes these as `void *` in either direction.
UNTYPED = (
    "buffer",  # a choice buffer, described by the first count (if any) and the first datatype after it
    "memory",  # a choice buffer that no datatype describes, and so must be contiguous
    "pointer",  # an address that is returned; TYPE(C_PTR) in mpi_f08
    "attribute", "state",  # an attribute's value and a callback's state; address-sized in Fortran
    "int_attribute", "int_state",  # the same in MPI-1's calls, where Fortran uses a default INTEGER
    "object")  # the address of a handle of any kind
# Each kind's type in C. A callback's kind is the name of its type.
C_TYPES = {
    **HANDLES, **dict.fromkeys(ENUMERATED, "int"), **dict.fromkeys(UNTYPED, "void"),
    "int": "int", "aint": "MPI_Aint", "offset": "MPI_Offset", "large": "MPI_Count", "double": "double",
    "count": "int", "displacement": "int", "bytes": "MPI_Aint",  # see LARGE_TYPES
    "int_aint": "MPI_Aint",  # in the removed calls, where Fortran uses a default INTEGER
    "logical": "int",
    "index": "int",  # counts from 1 in Fortran, unless it is MPI_UNDEFINED
    "view_offset": "MPI_Offset",  # or MPI_DISPLACEMENT_CURRENT
    "weights": "int",  # an array, or MPI_UNWEIGHTED or MPI_WEIGHTS_EMPTY
    "ranges": "int",  # an array of triples
    "status": "MPI_Status",  # one that is returned may be MPI_STATUS_IGNORE or MPI_STATUSES_IGNORE
    "string": "char", "strings": "char *", "string_lists": "char **",
    "argc": "int", "argv": "char **", "varargs": "...",  # Fortran leaves these out.
    "enumeration": "MPI_T_enum",
    **{kind: "MPI_T_" + kind for kind in ("cb_safety", "cvar_handle", "event_instance", "event_registration",
                                          "pvar_handle", "pvar_session", "source_order")},
}
# The kinds that are wider in a function's `_c` form.
LARGE_TYPES = {"count": "MPI_Count", "displacement": "MPI_Aint", "bytes": "MPI_Count",
               **{name: name + "_c" for name in ("MPI_User_function", "MPI_Datarep_conversion_function")}}
MARKS = {"keeps", "c_only", "no_f08", "unsupported"}
LENGTHS = {"RANKS", "PEERS", "INDEGREE", "OUTDEGREE", "NDIMS", "*"}
ARGUMENT = re.compile(r"(?:(out|inout) )?(\w+) (\w+)(?:\[(\w+|\*)\])?"
                      r"(?: (at_root|unless_in_place|unless_no_op|in_large_form|by_address))?")


@dataclass(frozen=True)
class Argument:
    direction: str  # in, out or inout
    kind: str
    name: str
    length: str  # empty if it has none
    note: str  # likewise
    large: bool = False  # It belongs to a `_c` form.

    @property
    def is_callback(self) -> bool:
        return self.kind.startswith("MPI_")

    @property
    def is_array(self) -> bool:
        return bool(self.length) and self.kind != "string"

    @property
    def c_type(self) -> str:
        """The type of the value, or of an array's entries."""
        usual = C_TYPES.get(self.kind, self.kind)
        return LARGE_TYPES.get(self.kind, usual) if self.large else usual

    def declaration(self, c_type: str = "") -> str:
        """The parameter as C declares it, with another type in place of its own if one is given."""
        c_type = c_type or self.c_type
        const = "const " if self.direction == "in" else ""
        if self.kind == "varargs":
            return c_type
        if self.kind == "ranges":
            return f"int {self.name}[][3]"
        if self.kind in ("strings", "string_lists"):
            return f"{c_type}{self.name}[]"
        # Weights are not declared as an array, or compilers would warn of reading from MPI_UNWEIGHTED.
        if self.kind in ("buffer", "memory", "string", "status", "weights"):
            return f"{const}{c_type} *{self.name}"
        if self.is_array:
            return f"{const}{c_type} {self.name}[]"
        by_address = not const or self.kind in UNTYPED or self.is_callback or self.note == "by_address"
        return f"{c_type} {'*' * by_address}{self.name}".replace("* ", "*")


@dataclass(frozen=True)
class Function:
    name: str
    arguments: tuple[Argument, ...]
    marks: frozenset[str]
    returns: str  # a kind
    large: bool = False  # This is a `_c` form, and its name ends so.

    def parameters(self) -> str:
        return ", ".join(argument.declaration() for argument in self.arguments) or "void"

    def first(self, kind: str) -> Argument | None:
        return next((argument for argument in self.arguments if argument.kind == kind), None)


def read_row(row: str, earlier: dict[str, Function]) -> Function:
    parts = re.fullmatch(r"(MPIX?_\w+)\((.*)\)(.*?)(?: returns=(\w+))?((?: \w+)*)", row)
    if not parts or parts[1] in earlier:
        raise ValueError("it is not a row, or not the first of its name")
    arguments: list[Argument] = []
    for text in filter(None, parts[2].split(", ")):
        if text in earlier:
            arguments += earlier[text].arguments
            continue
        words = ARGUMENT.fullmatch(text)
        if not words or not (words[2] in C_TYPES or words[2].startswith("MPI_")):
            raise ValueError(f"'{text}' is not an argument of a known kind")
        arguments.append(Argument(words[1] or "in", words[2], words[3], words[4] or "", words[5] or ""))
    for length in {argument.length for argument in arguments} - {argument.name for argument in arguments}:
        if length and length not in LENGTHS and not length.startswith("MPI_"):
            raise ValueError(f"'{length}' is not a length")
    marks = frozenset((parts[3] + parts[5]).split())
    if marks - MARKS:
        raise ValueError(f"'{min(marks - MARKS)}' is not a mark")
    return Function(parts[1], tuple(arguments), marks, parts[4] or "error")


def functions() -> list[Function]:
    """Every function in the table's order, each followed by its `_c` form if it has one."""
    text = re.sub(r"#.*", "", Path(__file__).with_name("functions.txt").read_text())
    rows: dict[str, Function] = {}
    for row in filter(None, re.sub(r"\n +", " ", text).splitlines()):
        try:
            function = read_row(row, rows)
        except ValueError as error:
            raise SystemExit(f"functions.txt: {error}: {row}")
        rows[function.name] = function
    forms = []
    for function in rows.values():
        usual = tuple(argument for argument in function.arguments if argument.note != "in_large_form")
        forms.append(replace(function, arguments=usual))
        if any(argument.kind in LARGE_TYPES for argument in usual):
            wide = tuple(replace(argument, large=True) for argument in function.arguments)
            forms.append(replace(function, name=function.name + "_c", arguments=wide, large=True))
    return forms
