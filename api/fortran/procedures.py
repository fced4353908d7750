"""Which Fortran procedures the table of functions gives, and under what names."""

from dataclasses import replace

from table import HANDLES, Argument, Function, functions

CHOICES = ("buffer", "memory")
STRINGS = ("string", "strings", "string_lists")


def procedures() -> list[Function]:
    """The functions that Fortran has, with the arguments that it has. Only mpi_f08 has the `_c` forms."""
    found = []
    for function in functions():
        if function.first("argc") or function.first("varargs"):
            kept = tuple(a for a in function.arguments if a.kind not in ("argc", "argv", "varargs"))
            function = replace(function, arguments=kept)
        if "c_only" not in function.marks:
            found.append(function)
    return found


def is_partitioned(function: Function) -> bool:
    """In Fortran these have a large count under their plain name."""
    return any(argument.name == "partitions" for argument in function.arguments)


def has_choice(function: Function) -> bool:
    return any(argument.kind in CHOICES for argument in function.arguments)


def has_ierror(function: Function) -> bool:
    return function.returns == "error" and function.name != "MPI_Pcontrol"


def is_detached(argument: Argument) -> bool:
    """Before mpi_f08, the address of a detached buffer is a choice argument, with no room for an address."""
    return argument.name == "buffer_addr"


def plain_name(function: Function) -> str:
    return function.name.removesuffix("_c") if function.large else function.name


def old_name(function: Function) -> str:
    """Its name in mpif.h and the mpi module, if it has one."""
    return plain_name(function) if function.large == is_partitioned(function) else ""


def f08_name(function: Function) -> str:
    """The name of its specific procedure in mpi_f08, if it has one."""
    name = old_name(function) if is_partitioned(function) else function.name
    if not name or "no_f08" in function.marks:
        return ""
    return name + ("_f08ts" if has_choice(function) else "_f08")


def has_c_pointer_form(function: Function) -> bool:
    """The mpi module lets these return a TYPE(C_PTR) as well as an integer."""
    return any(argument.name == "baseptr" for argument in function.arguments)


def null_handle(kind: str) -> str:
    return HANDLES[kind].upper() + "_NULL"
