"""Prints mpif.h, mpif-ext.h, or the source of the modules.

Usage: interfaces.py header|extensions|modules CONSTANTS_H

CONSTANTS_H defines the constants for C. Only the tests use another than the standard ABI's."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from procedures import (CHOICES, STRINGS, f08_name, has_c_pointer_form, has_ierror, is_detached,
                        old_name, plain_name, procedures)
from table import HANDLES, Argument, Function, read_row

MPICH = "mpich" in Path(sys.argv[2]).name
INTEGERS = {"MPI_Aint": "integer(kind=MPI_ADDRESS_KIND)", "MPI_Offset": "integer(kind=MPI_OFFSET_KIND)",
            "MPI_Count": "integer(kind=MPI_COUNT_KIND)", "double": "double precision"}
OWNERS = {"Comm": "comm", "Type": "datatype", "Win": "win"}
CALLBACKS = [
    "MPI_User_function(pointer invec, pointer inoutvec, count len, datatype datatype)",
    "MPI_Grequest_query_function(state extra_state, status status, int ierror)",
    "MPI_Grequest_free_function(state extra_state, int ierror)",
    "MPI_Grequest_cancel_function(state extra_state, logical complete, int ierror)",
    "MPI_Datarep_extent_function(datatype datatype, aint extent, state extra_state, int ierror)",
    "MPI_Datarep_conversion_function(pointer userbuf, datatype datatype, count count, pointer filebuf, "
    "offset position, state extra_state, int ierror)",
    *(f"MPI_{kind.title()}_errhandler_function({kind} {kind}, int error_code)"
      for kind in ("comm", "file", "session", "win")),
    *(f"MPI_{owner}_copy_attr_function({kind} old{owner}, int {owner}_keyval, state extra_state, "
      "attribute attribute_val_in, attribute attribute_val_out, logical flag, int ierror)"
      for owner, kind in OWNERS.items()),
    *(f"MPI_{owner}_delete_attr_function({kind} {kind}, int {owner}_keyval, attribute attribute_val, "
      "state extra_state, int ierror)" for owner, kind in OWNERS.items())]
PREDEFINED_CALLBACKS = {
    "MPI_CONVERSION_FN_NULL": "MPI_Datarep_conversion_function",
    **{f"MPI_{owner.upper()}_{name}_FN": f"MPI_{owner}_{job}_attr_function" for owner in OWNERS
       for name, job in (("NULL_COPY", "copy"), ("DUP", "copy"), ("NULL_DELETE", "delete"))}}
PREDEFINED_KEYS = """MPI_TAG_UB MPI_IO MPI_HOST MPI_WTIME_IS_GLOBAL MPI_APPNUM
    MPI_LASTUSEDCODE MPI_UNIVERSE_SIZE MPI_WIN_BASE MPI_WIN_DISP_UNIT MPI_WIN_SIZE MPI_WIN_CREATE_FLAVOR
    MPI_WIN_MODEL""".split()

FEATURES = [line for name in ("OMPI_HAVE_MPI_EXT", "OMPI_HAVE_MPI_EXT_FTMPI")
            for line in (f"integer {name}", f"parameter ({name} = 1)")]

# arguments.h has the C side of these two. The first must suit both source forms.
SPECIAL_ARGUMENTS = """\
integer MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
integer MPI_ERRCODES_IGNORE(1)
integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
character MPI_ARGVS_NULL(1, 1), MPI_ARGV_NULL(1)
common /mpipriv1/ MPI_BOTTOM, MPI_IN_PLACE, MPI_STATUS_IGNORE
common /mpipriv2/ MPI_STATUSES_IGNORE, MPI_ERRCODES_IGNORE
common /mpiprivc/ MPI_ARGVS_NULL, MPI_ARGV_NULL
common /mpifcmb5/ MPI_UNWEIGHTED
common /mpifcmb9/ MPI_WEIGHTS_EMPTY
common /mpifcmba/ MPI_BUFFER_AUTOMATIC
save /mpipriv1/, /mpipriv2/, /mpiprivc/
save /mpifcmb5/, /mpifcmb9/, /mpifcmba/"""
F08_SPECIAL_ARGUMENTS = """\
integer(c_int), target, bind(c, name="MPIR_F08_MPI_BOTTOM") :: MPI_BOTTOM
integer(c_int), target, bind(c, name="MPIR_F08_MPI_IN_PLACE") :: MPI_IN_PLACE
type(MPI_Status), target, bind(c, name="MPIR_F08_MPI_STATUS_IGNORE_OBJ") :: MPI_STATUS_IGNORE
type(MPI_Status), target, bind(c, name="MPIR_F08_MPI_STATUSES_IGNORE_OBJ") :: MPI_STATUSES_IGNORE(1)
integer(c_int), target, bind(c, name="{0}buffer_automatic") :: MPI_BUFFER_AUTOMATIC
integer(c_int), target, bind(c, name="{0}errcodes_ignore") :: MPI_ERRCODES_IGNORE(1)
integer(c_int), target, bind(c, name="{0}unweighted") :: MPI_UNWEIGHTED(1)
integer(c_int), target, bind(c, name="{0}weights_empty") :: MPI_WEIGHTS_EMPTY(1)
character, target, bind(c, name="{0}argv_null") :: MPI_ARGV_NULL(1)
character, target, bind(c, name="{0}argvs_null") :: MPI_ARGVS_NULL(1, 1)""".format(
    "__mpi_f08_link_constants_MOD_mpi_")

# ---- Constants ----


def read_constants() -> dict[str, tuple[str, int]]:
    """Each constant's type in C, and its value in Fortran."""
    constants = {f"MPI_{name}_KIND": ("int", 8) for name in ("ADDRESS", "OFFSET", "COUNT")}
    constants["MPI_INTEGER_KIND"] = ("int", 4)
    # The forms are VALUE, (VALUE), ((TYPE)VALUE) and MACRO(TYPE, VALUE).
    definition = r"^#define (MPIX?_\w+) (?:\w*\(+(?:(\w+)(?:, |\)))?)?(-?(?:0x)?[0-9a-f]+)\b"
    for name, c_type, text in re.findall(definition, Path(sys.argv[2]).read_text(), re.MULTILINE):
        value = int(text, 0)
        if name.startswith("MPI_F_"):  # Arrays count from 1.
            name, value = name.replace("_F_", "_"), value + (name != "MPI_F_STATUS_SIZE")
        elif name.startswith("MPI_MAX_"):  # Strings have no zero at their end.
            value -= 1
        elif MPICH and name in PREDEFINED_KEYS:  # See attributes.c.
            value += 1
        if not name.startswith("MPI_T_"):
            constants[name] = (c_type or "int", value)
    return constants


CONSTANTS = read_constants()


def constant_lines(f08: bool) -> list[str]:
    lines = []
    for name, (c_type, value) in CONSTANTS.items():
        if f08 and c_type in HANDLES.values():
            lines.append(f"type({c_type}), parameter :: {name} = {c_type}({value})")
        else:
            lines += [f"{INTEGERS.get(c_type, 'integer')} {name}", f"parameter ({name} = {value})"]
    for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"):
        lines += [f"logical {name}", f"parameter ({name} = .{str(f08).lower()}.)"]
    return lines


def old_declarations() -> list[str]:
    callbacks = [*PREDEFINED_CALLBACKS, "MPI_NULL_COPY_FN", "MPI_DUP_FN", "MPI_NULL_DELETE_FN"]
    return constant_lines(False) + SPECIAL_ARGUMENTS.splitlines() + [f"external {name}" for name in callbacks]


def result_type(function: Function) -> str:
    return INTEGERS["double" if function.returns == "double" else "MPI_Aint"]


def header() -> list[str]:
    lines = old_declarations()
    for function in procedures():
        for name in (function.name, "P" + function.name) if function.returns != "error" else ():
            lines += [f"{result_type(function)} {name}", f"external {name}"]
    return ["! MPI's constants, for fixed or free source form."] + [" " * 6 + line for line in lines]


# ---- Interfaces ----


def fortran_type(argument: Argument, f08: bool) -> str:
    kind = argument.kind
    if argument.is_callback:
        return f"procedure({argument.c_type})" if f08 else "external"
    if f08 and (kind in HANDLES or kind in ("status", "pointer")):
        return "type(c_ptr)" if kind == "pointer" else f"type({argument.c_type})"
    if kind in ("attribute", "state", "pointer"):
        return INTEGERS["MPI_Aint"]
    if kind in STRINGS:
        return "character(len=*)"
    if kind == "logical":
        return kind
    return "integer" if kind == "int_aint" else INTEGERS.get(argument.c_type, "integer")


def unchecked(name: str) -> str:
    """A choice buffer of the mpi module, which is passed as it would be with no interface."""
    return f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\ntype(*) :: {name}(*)"


def declare(function: Function, argument: Argument, f08: bool) -> str:
    name, kind = argument.name, argument.kind
    if not f08 and (kind in CHOICES or is_detached(argument)):
        return unchecked(name)
    if kind in CHOICES:
        intent = ", intent(in)" * (argument.direction == "in" and name != "location")
        return f"type(*){intent}{', asynchronous' * ('keeps' in function.marks)} :: {name}(..)"
    rows = {"ranges": ["3"], "string_lists": ["count"], "status": [] if f08 else ["MPI_STATUS_SIZE"]}
    shape = rows.get(kind, []) + ["*"] * (argument.is_array or kind == "strings")
    # The older bindings have no intents, and an output that may be a special argument cannot have one.
    may_be_special = kind in ("status", "weights") or name == "array_of_errcodes"
    if f08 and "keeps" in function.marks and (argument.direction, kind) == ("inout", "int"):
        return f"integer, intent(inout), asynchronous :: {name}"
    has_intent = f08 and not argument.is_callback and not (may_be_special and argument.direction == "out")
    attributes = fortran_type(argument, f08) + f", intent({argument.direction})" * has_intent
    return f"{attributes} :: {name}" + f"({', '.join(shape)})" * bool(shape)


def interface(name: str, arguments: list[str], declarations: list[str], result: str = "") -> list[str]:
    unit = "function" if result else "subroutine"
    return [f"{unit} {name}({', '.join(arguments)})", "import", *declarations,
            *[f"{result} :: {name}"] * bool(result), f"end {unit}"]


def specific(function: Function, name: str, f08: bool, c_pointer: bool = False) -> list[str]:
    arguments = [argument.name for argument in function.arguments] + ["ierror"] * has_ierror(function)
    declarations = ["type(c_ptr) :: baseptr" if c_pointer and argument.kind == "pointer"
                    else declare(function, argument, f08) for argument in function.arguments]
    declarations.sort(key=lambda line: "(count" in line)  # A bound must be declared before its use.
    if has_ierror(function):
        declarations.append(f"integer{', optional, intent(out)' * f08} :: ierror")
    return interface(name, arguments, declarations, result_type(function) * (function.returns != "error"))


def block(generic: str, name: str, body: list[str]) -> list[str]:
    """The interface of a procedure and of its profiling twin, as parts of generic ones if that is named."""
    lines = [f"interface {generic}", *body, "end interface", f"procedure({name}) :: P{name}"]
    return lines + [f"interface P{generic}", f"procedure P{name}", "end interface"] * bool(generic)


def callback_interfaces() -> list[str]:
    lines = []
    for callback in (read_row(row, {}) for row in CALLBACKS):
        for large in (False, True) if callback.first("count") else (False,):
            names = [argument.name for argument in callback.arguments]
            declarations = [fortran_type(replace(argument, large=large), True)
                            + ", value" * (argument.kind == "pointer") + f" :: {argument.name}"
                            for argument in callback.arguments]
            lines += interface(callback.name + "_c" * large, names, declarations)
    predefined = {**PREDEFINED_CALLBACKS, "MPI_CONVERSION_FN_NULL_C": "MPI_Datarep_conversion_function_c"}
    return ["abstract interface", *lines, "end interface",
            *(f"procedure({kind}) :: {name}" for name, kind in predefined.items())]


def extra_interfaces(f08: bool) -> list[str]:
    """The procedures of extras.c."""
    ierror = f"integer{', optional' * f08} :: ierror"
    lines = block("MPI_Sizeof", "MPI_Sizeof_f08ts", interface(
        "MPI_Sizeof_f08ts", ["x", "size", "ierror"], ["type(*) :: x(..)", "integer :: size", ierror]))
    name = "MPI_F_sync_reg" + "_f08ts" * f08
    buffer = "type(*), asynchronous :: buf(..)" if f08 else unchecked("buf")
    lines += block("MPI_F_sync_reg" * f08, name, interface(name, ["buf"], [buffer]))
    statuses = ["integer :: f_status(MPI_STATUS_SIZE)", "type(MPI_Status) :: f08_status", ierror]
    for generic, order in (("MPI_Status_f2f08", ["f_status", "f08_status"]),
                           ("MPI_Status_f082f", ["f08_status", "f_status"])):
        name = generic + "_f08" * f08
        lines += block(generic * f08, name, interface(name, order + ["ierror"], statuses))
    return lines


# ---- Modules ----


def module(name: str, lines: list[str], inside: Sequence[str] = ()) -> list[str]:
    """What it takes from iso_c_binding stays private, so that it cannot clash with a program's names."""
    return [f"module {name}", *["use mpi_f08_types"] * (name != "mpi_f08_types"),
            "use, intrinsic :: iso_c_binding, only: c_int, c_ptr", "implicit none", "private :: c_int, c_ptr",
            *lines, *["contains"] * bool(inside), *inside, "end module"]


def types_module() -> list[str]:
    fields = {CONSTANTS[name][1]: name for name in ("MPI_SOURCE", "MPI_TAG", "MPI_ERROR")}
    lines = ["type, bind(c) :: MPI_Status"]
    for place in range(1, CONSTANTS["MPI_STATUS_SIZE"][1] + 1):
        lines.append(f"integer(c_int) :: {fields.get(place, f'internal_{place}')}")
    lines.append("end type")
    inside = []
    for kind, handle in HANDLES.items():
        lines += [f"type, bind(c) :: {handle}", "integer(c_int) :: MPI_VAL", "end type"]
        for operator, name in (("==", f"mpi_{kind}_eq"), ("/=", f"mpi_{kind}_neq")):
            lines += [f"interface operator({operator})", f"procedure {name}", "end interface",
                      f"private :: {name}"]
            inside += [f"elemental logical function {name}(a, b)", f"type({handle}), intent(in) :: a, b",
                       f"{name} = a%MPI_VAL {operator} b%MPI_VAL", "end function"]
    return module("mpi_f08_types", lines, inside)


def mpi_module() -> list[str]:
    lines = old_declarations() + extra_interfaces(False)
    for function in filter(old_name, procedures()):
        name = old_name(function)
        generic = name * has_c_pointer_form(function)
        lines += block(generic, name, specific(function, name, False))
        if generic:
            lines += block(generic, name + "_cptr", specific(function, name + "_cptr", False, c_pointer=True))
    return module("mpi", lines)


def f08_module() -> list[str]:
    lines = constant_lines(True) + F08_SPECIAL_ARGUMENTS.splitlines()
    lines += callback_interfaces() + extra_interfaces(True)
    for function in filter(f08_name, procedures()):
        name, generic = f08_name(function), plain_name(function)
        # A `_c` form shares the generic name only if an integer's kind tells the two apart.
        if function.large and not (function.first("count") or function.first("displacement")):
            if not any(argument.is_callback for argument in function.arguments):
                continue
            generic = function.name
        lines += block(generic, name, specific(function, name, True))
    return module("mpi_f08", lines)


def extension_modules() -> list[str]:
    """Open MPI's programs use these for the MPIX_ names, which here are in the main modules too."""
    names = [function.name for function in procedures() if function.name.startswith("MPIX_")]
    names += [name for name in CONSTANTS if name.startswith("MPIX_")]
    return [line for base in ("mpi", "mpi_f08")
            for line in (f"module {base}_ext", *(f"use {base}, only: {name}" for name in names),
                         *FEATURES, "end module")]


if sys.argv[1] == "modules":
    print("\n".join(types_module() + mpi_module() + f08_module() + extension_modules()))
else:
    print("\n".join(header() if sys.argv[1] == "header" else [" " * 6 + line for line in FEATURES]))
