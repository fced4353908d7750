"""Prints the functions of libmpi.so.12, but for those that callbacks.c and special.c define.

Each converts its arguments into variables whose names end in `_`, calls its namesake in libmpi_abi, and
converts the results. A result starts as UNSET or NULL, and reaches the program only if the call has set it.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from constants import constants
from table import C_TYPES, HANDLES, LENGTHS, Argument, Function, functions

CONSTANTS = constants()
CONVERTED = set(CONSTANTS) - {"int"}
BY_HAND = ("MPI_Abi_get_version", "MPI_Status_get_error")
ALWAYS_LARGE = ("MPI_Psend_init", "MPI_Precv_init")
# For the arrays whose length is `*` in the table.
LENGTHS_BY_NAME = {"edges": "index && nnodes > 0 ? index[nnodes - 1] : 0",
                   "destinations": "rcoll_mpich_sum(degrees, n)"}


@dataclass
class Body:
    before: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def mpich_type(kind: str) -> str:
    return {"status": "struct mpich_status", "file": "MPI_File"}.get(kind, "int" if kind in HANDLES else "")


def unset(kind: str) -> str:
    return "NULL" if kind in HANDLES else f"({C_TYPES[kind]})UNSET"


def pass_value(argument: Argument, body: Body) -> None:
    name, kind, c_type = argument.name, argument.kind, argument.c_type
    if argument.direction == "in" and argument.note != "by_address":
        # This goes first, since the length of an array may depend on it.
        body.before.insert(0, f"{c_type} {name}_ = {kind}_from_mpich({name});")
        body.arguments.append(f"{name}_")
        return
    start = unset(kind) if argument.direction == "out" else f"{name} ? {kind}_from_mpich(*{name}) : 0"
    body.before.append(f"{c_type} {name}_ = {start}, {name}_start = {name}_;")
    body.arguments.append(f"{name} ? &{name}_ : NULL")
    body.after.append(f"if ({name} && {name}_ != {name}_start) *{name} = {kind}_to_mpich({name}_);")


def pass_status(argument: Argument, body: Body) -> None:
    name = argument.name
    body.before.append(f"MPI_Status {name}_; if (IS_IGNORED({name})) {name} = NULL;")
    start = "unset_status(" if argument.direction == "out" else f"status_from_mpich({name}, "
    body.arguments.append(f"{name} ? {start}&{name}_) : NULL")
    if argument.direction != "in":
        body.after.append(f"if ({name}) status_to_mpich(&{name}_, {name});")


def pass_array(argument: Argument, function: Function, body: Body) -> None:
    name, kind, length = argument.name, argument.kind, argument.length
    if length == "*":
        length = LENGTHS_BY_NAME[name]
    elif length in LENGTHS:
        length = f"length_of_{length.lower()}(comm_)"
    if any(other.name == length and other.direction != "in" for other in function.arguments):
        length = f"{length} ? *{length} : 0"
    if argument.note == "unless_in_place":
        length = f"sendbuf == MPICH_IN_PLACE ? 0 : {length}"
    if kind == "status":
        body.before.append(f"if (IS_IGNORED({name})) {name} = NULL;")
    body.before.append(f"CONVERTED_ARRAY({argument.c_type}, {name}, {length});")
    body.arguments.append(f"{name}_")
    each, theirs, ours = f"for (MPI_Count i = 0; i < {name}_length; i++)", f"{name}[i]", f"{name}_[i]"
    if kind == "status":
        body.before.append(f"{each} unset_status(&{ours});")
        body.after.append(f"{each} status_to_mpich(&{ours}, &{theirs});")
    elif argument.direction == "out":
        body.before.append(f"{each} {ours} = {unset(kind)};")
        body.after.append(f"{each} if ({ours} != {unset(kind)}) {theirs} = {kind}_to_mpich({ours});")
    else:
        body.before.append(f"{each} {ours} = {kind}_from_mpich({theirs});")
    if argument.direction == "inout":  # These are requests, and the only change is that they are freed.
        body.after.append(f"{each} if ({ours} == MPI_REQUEST_NULL) {theirs} = MPICH_REQUEST_NULL;")


def pass_shorter_string(argument: Argument, function: Function, body: Body) -> None:
    name, room = argument.name, "MPICH_" + argument.length[4:]
    body.before.append(f"char {name}_[{argument.length}];")
    body.arguments.append(f"{name} ? {name}_ : NULL")
    length = "resultlen" if any(other.name == "resultlen" for other in function.arguments) else "NULL"
    body.after.append(f"if (!code) rcoll_mpich_copy_text({name}, {name}_, {room}, {length});")


def pass_argument(argument: Argument, function: Function, body: Body) -> None:
    name, kind = argument.name, argument.kind
    if argument.is_array and kind in CONVERTED and "unsupported" in function.marks:
        body.before.append(f"(void){name};")
        body.arguments.append("NULL")
    elif argument.is_array and (kind in CONVERTED or kind == "status"):
        pass_array(argument, function, body)
    elif kind == "status":
        pass_status(argument, body)
    elif kind in CONVERTED:
        pass_value(argument, body)
    elif argument.length in ("MPI_MAX_PROCESSOR_NAME", "MPI_MAX_INFO_KEY"):
        pass_shorter_string(argument, function, body)
    elif kind == "buffer" or (kind, name) == ("memory", "buffer"):  # in place, or automatic
        body.arguments.append(f"address_from_mpich({name})")
    elif kind != "varargs":
        body.arguments.append(name)
    # What these results mean depends on another argument, or on their value.
    if kind.endswith("attribute") and argument.direction == "out":
        key = function.arguments[1].name
        body.after.append(f"if (!code && *flag) rcoll_mpich_convert_attribute({key}_, {name});")
    elif name == "array_of_integers":
        body.after.append(f"if (!code) rcoll_mpich_convert_contents(datatype_, {name});")
    elif name == "buffer_addr":
        body.after.append(f"if (!code) convert_detached_address({name});")


def define(name: str, function: Function) -> None:
    body = Body()
    for argument in function.arguments:
        pass_argument(argument, function, body)
    result = C_TYPES[function.returns]
    parameters = ", ".join(argument.declaration(mpich_type(argument.kind)) for argument in function.arguments)
    print(f"\nMPICH_ENTRY_RETURNING({result}, {name}, {parameters or 'void'})\n{{", *body.before,
          f"{result} code = standard.{function.name}({', '.join(body.arguments)});", *body.after,
          "return result_to_mpich(code);" if function.returns == "error" else "return code;", sep="\n    ")
    print("}")


def define_identity(name: str) -> None:
    """A handle is the same integer in C and in Fortran, unless it is a file's."""
    if not name.startswith("MPI_File_"):
        for each in (name, name.replace("toint", "c2f").replace("fromint", "f2c")):
            print(f"\nMPICH_ENTRY({each}, int handle)\n{{\n    return handle;\n}}")


def main() -> None:
    print('#include "api/mpich/translate.h"\n\n#pragma GCC diagnostic ignored "-Wmisleading-indentation"')
    by_name = {function.name: function for function in functions()}
    for name, function in by_name.items():
        # rcoll has no events, so it never calls a function that a tool gives it.
        has_callback = any(argument.is_callback for argument in function.arguments) and "MPI_T_" not in name
        if name.endswith(("_toint", "_fromint")):
            define_identity(name)
        elif name in ALWAYS_LARGE:
            define(name, by_name[name + "_c"])
        elif name not in BY_HAND and not has_callback:
            define(name, function)


main()
