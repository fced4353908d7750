"""Prints the C functions that Fortran programs call. arguments.h says how gfortran passes arguments.

Each function converts its arguments and calls the C function. One with a choice buffer has a second entry
point for mpi_f08, which deals with array sections and then calls the first."""

import sys
from dataclasses import dataclass, field

from procedures import (CHOICES, STRINGS, f08_name, has_c_pointer_form, has_choice, has_ierror, is_detached,
                        is_partitioned, null_handle, old_name, procedures)
from table import C_TYPES, HANDLES, LENGTHS, Argument, Function

MPICH = sys.argv[1] == "mpich"
FORTRAN_TYPES = {**dict.fromkeys(HANDLES, "MPI_Fint"), **dict.fromkeys(STRINGS, "char"),
                 "attribute": "MPI_Aint", "state": "MPI_Aint", "int_attribute": "MPI_Fint",
                 "int_state": "MPI_Fint", "int_aint": "MPI_Fint", "pointer": "void *"}
# The arguments that Fortran lacks, with which the C call starts.
OMITTED = {"MPI_Init": ["NULL", "NULL"], "MPI_Init_thread": ["NULL", "NULL"],
           "MPI_Info_create_env": ["0", "NULL"]}
AT_ROOT = "rcoll_fortran_is_root(comm_c, *root)"


@dataclass
class Body:
    before: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def converter(kind: str, direction: str) -> str:
    return f"P{HANDLES[kind].replace('Datatype', 'Type')}_{direction}"


def convert_handle(argument: Argument, body: Body) -> str:
    name, kind = argument.name, argument.kind
    value = null_handle(kind) if argument.direction == "out" else f"{converter(kind, 'f2c')}(*{name})"
    body.before.insert(0, f"{argument.c_type} {name}_c = {value};")  # Arrays need the communicator.
    store = f"*{name} = {converter(kind, 'c2f')}({name}_c);"
    if argument.direction == "out":
        body.after.append(store)
    elif argument.direction == "inout":  # A call either keeps such a handle or frees it.
        body.after.append(f"if ({name}_c == {null_handle(kind)}) {store}")
    return "&" * (argument.direction != "in" or argument.note == "by_address") + name + "_c"


def convert_array(argument: Argument, body: Body) -> str:
    """For arrays of handles, and the removed calls' displacements. The C call has copied what it keeps."""
    name, kind = argument.name, argument.kind
    length = argument.length
    length = f"length_of_{length.lower()}(comm_c)" if length in LENGTHS else "*" + length
    if argument.note == "unless_in_place":
        length = f"rcoll_fortran_buffer(sendbuf) == MPI_IN_PLACE ? 0 : {length}"
    elif argument.note == "at_root":
        length = f"{AT_ROOT} ? {length} : 0"
    each = f"for (MPI_Count i = 0; {name}_c && i < {name}_count; i++)"
    value = (f"{name}[i]" if kind not in HANDLES else null_handle(kind) if argument.direction == "out"
             else f"{converter(kind, 'f2c')}({name}[i])")
    body.before += [f"MPI_Count {name}_count = {length};",
                    f"{argument.c_type} *{name}_c = "
                    f"rcoll_fortran_take(&scratch, {name}_count, sizeof *{name}_c);",
                    f"{each} {name}_c[i] = {value};"]
    if argument.direction != "in":
        changed = f"{name}_c[i] {'!=' if argument.direction == 'out' else '=='} {null_handle(kind)}"
        body.after.append(f"{each} if ({changed}) {name}[i] = {converter(kind, 'c2f')}({name}_c[i]);")
    return name + "_c"


def convert_returned_string(function: Function, argument: Argument, body: Body) -> str:
    """Fortran's lengths leave out the zero that ends a string in C."""
    name, length = argument.name, argument.length
    given = next((other for other in function.arguments if other.name == length), None)
    found = "code == MPI_SUCCESS" + " && flag_c" * bool(function.first("logical"))
    body.before += [f"int {name}_room = {'*' * bool(given)}{length};",
                    f"char *{name}_c = rcoll_fortran_take(&scratch, {name}_room + 1LL, 1);"]
    body.after.append(f"if ({found} && {name}_room > 0) "
                      f"rcoll_fortran_put_string({name}, {name}_len, {name}_c);")
    if given and given.direction == "inout":
        body.before.append(f"int {length}_c = {name}_room + ({name}_room > 0 && {name}_room < INT_MAX);")
        body.passed[-1] = f"&{length}_c"
        body.after.append(f"if ({found}) *{length} = {length}_c - 1;")
    return name + "_c"


def convert_string(function: Function, argument: Argument, body: Body) -> str:
    name = argument.name
    if argument.direction == "out":
        return convert_returned_string(function, argument, body)
    start = f"rcoll_fortran_{argument.kind}(&scratch, {name}, {name}_len"
    if argument.kind == "string":
        return f"{start}, {str(function.name.endswith(('_set_name', '_error_string'))).lower()})"
    return f"{AT_ROOT} ? {start}, {'*' + argument.length if argument.length else -1}) : NULL"


def convert_output(argument: Argument, body: Body) -> str:
    """For integers that differ between the languages."""
    name, kind = argument.name, argument.kind
    if kind == "index" and argument.is_array:
        body.before.append("*outcount = MPI_UNDEFINED;")
        body.after.append(f"for (int i = 0; i < *outcount; i++) {name}[i]++;")
        return name
    if argument.is_array:
        body.after.append(f"for (int i = 0; i < *{argument.length}; i++) {name}[i] = {name}[i] != 0;")
        return name
    body.before.append(f"{argument.c_type} {name}_c = {'MPI_UNDEFINED' if kind == 'index' else 0};")
    value = {"index": f"{name}_c + ({name}_c != MPI_UNDEFINED)", "logical": f"{name}_c != 0"}
    body.after.append(f"*{name} = {value.get(kind, f'(MPI_Fint){name}_c')};")
    return f"&{name}_c"


def convert(function: Function, argument: Argument, body: Body) -> str:
    """Returns the expression to pass to C."""
    name, kind = argument.name, argument.kind
    if argument.is_array and (kind in HANDLES or kind == "int_aint"):
        return convert_array(argument, body)
    if kind in HANDLES:
        return convert_handle(argument, body)
    if kind in STRINGS:
        return convert_string(function, argument, body)
    if kind in ("index", "logical", "int_aint") and argument.direction == "out":
        return convert_output(argument, body)
    if kind in CHOICES:
        return f"rcoll_fortran_buffer({name})"
    if kind in ("status", "weights"):
        return f"rcoll_fortran_{kind}({name})"
    if kind == "error" and argument.is_array:
        return f"rcoll_fortran_errcodes({name})"
    if kind == "ranges":
        return f"(int (*)[3]){name}"
    if is_detached(argument):
        body.after.append(f"if (code == MPI_SUCCESS && *{name} == MPI_BUFFER_AUTOMATIC) "
                          f"*{name} = &f08_buffer_automatic;")
    if argument.direction != "in" or argument.is_array or argument.is_callback or kind.endswith("state"):
        return name
    return "*" + name


def parameters(function: Function, choice: str = "void") -> list[tuple[str, str]]:
    """The type and name of each."""
    listed = [(("procedure" if a.is_callback else choice if a.kind in CHOICES
                else FORTRAN_TYPES.get(a.kind, a.c_type)) + " *", a.name) for a in function.arguments]
    listed += [("MPI_Fint *", "ierror")] * has_ierror(function)
    return listed + [("size_t ", a.name + "_len") for a in function.arguments if a.kind in STRINGS]


def define(returns: str, name: str, listed: list[tuple[str, str]], lines: list[str]) -> None:
    print(f"\nstatic {returns} {name}({', '.join(map(''.join, listed)) or 'void'})\n{{")
    print("".join(f"    {line}\n" for line in lines) + "}")


def define_conversion(function: Function, name: str) -> None:
    body = Body(passed=list(OMITTED.get(function.name, [])))
    for argument in function.arguments:
        passed = convert(function, argument, body)
        body.passed.append(passed)
    by_hand = any(a.is_callback or a.kind.endswith("attribute") for a in function.arguments)
    callee = "rcoll_fortran" + function.name[3:].lower() if by_hand else "P" + function.name
    call = f"{callee}({', '.join(body.passed)});"
    if function.returns != "error":
        define(C_TYPES[function.returns], name, parameters(function), ["return " + call])
        return
    lines = body.before + ["int code = " * has_ierror(function) + call] + body.after
    if any("&scratch" in line for line in lines):
        lines = ["struct scratch scratch;", "open_scratch(&scratch);", *lines,
                 "rcoll_fortran_close_scratch(&scratch);"]
    define("void", name, parameters(function), lines + ["if (ierror) *ierror = code;"] * has_ierror(function))


def define_sections(function: Function, name: str, inner: str) -> None:
    """sections.h says which buffers get a datatype, and which a copy."""
    names = [argument.name for argument in function.arguments]
    passed = {name: name for _, name in parameters(function)} | {"ierror": "&code"}
    makes_request = "request" in names and not is_partitioned(function)
    is_collective = not {"dest", "source", "message", "fh", "win"} & {*names}
    has_own_types = not is_collective and not is_partitioned(function)
    lines = ["struct sections sections = {0};"]
    for place, buffer in enumerate(function.arguments):
        if buffer.kind not in CHOICES:
            continue
        usage = " | ".join(["WRITTEN"] * (buffer.direction != "in") +
                           ["NEVER_COPIED"] * ("keeps" in function.marks and not makes_request)) or "0"
        later = function.arguments[place:]
        count = next((argument for argument in later if argument.kind == "count"), None)
        if "keeps" in function.marks and not count and "size" not in names or "location" in names:
            passed[buffer.name] = f"{buffer.name}->base"  # It is one element, or only its address counts.
        elif buffer.kind == "buffer" and count and has_own_types:
            datatype = next(argument.name for argument in later if argument.kind == "datatype")
            ignored = "PMPI_Op_f2c(*op) == MPI_NO_OP ? 0 : " * (buffer.note == "unless_no_op")
            lines.append(f"struct described {buffer.name}_c = rcoll_fortran_describe(&sections, "
                         f"{buffer.name}, {usage}, {ignored}*{count.name}, *{datatype});")
            passed |= {buffer.name: f"{buffer.name}_c.address", datatype: f"&{buffer.name}_c.datatype",
                       count.name: f"&({count.c_type}){{({count.c_type}){buffer.name}_c.count}}"}
        else:
            passed[buffer.name] = f"rcoll_fortran_contiguous(&sections, {buffer.name}, {usage})"
    request = "request" if makes_request else "NULL"
    lines += ["MPI_Fint code;", f"{inner}({', '.join(passed.values())});",
              f"rcoll_fortran_close_sections(&sections, code, {request}, ierror);"]
    define("void", name, parameters(function, "const struct descriptor"), lines)


def export(name: str, definition: str) -> None:
    prefixes = ["mpi", "pmpi"] + ["pmpir"] * (MPICH and "_f08" in name)
    for prefix in prefixes:
        print(f"EXPORT_AS({prefix}{name[3:].lower()}_, {definition});")


def print_procedure(function: Function) -> None:
    old, modern = old_name(function), f08_name(function)
    if MPICH and is_partitioned(function):  # Its older bindings count in a default INTEGER.
        old = "" if function.large else function.name
    if not old and not modern:
        return
    name = "call" + function.name[3:].lower()
    define_conversion(function, name)
    if modern and has_choice(function):
        define_sections(function, name + "_on_sections", name)
    if modern:
        export(modern, name + "_on_sections" * has_choice(function))
    if old and any(map(is_detached, function.arguments)):
        passed = ", ".join(name for _, name in parameters(function)).replace("buffer_addr", "&(void *){0}")
        define("void", name + "_for_size", parameters(function), ["(void)buffer_addr;", f"{name}({passed});"])
        name += "_for_size"
    if old:
        export(old, name)
    if old and has_c_pointer_form(function):
        export(old + "_cptr", name)


print('#include "api/fortran/callbacks.h"\n#include "api/fortran/sections.h"\n\n#include <limits.h>')
for procedure in procedures():
    print_procedure(procedure)
