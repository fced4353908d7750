"""Prints rcoll_mpi/calls.h: each function's prototype, and that of its twin in the profiling interface."""

from table import C_TYPES, functions

print("/* The prototypes of the MPI functions. Part of mpi.h, and generated from a table. */\n")
for function in functions():
    warning = " RCOLL_MPI_UNSUPPORTED" if "unsupported" in function.marks else ""
    for name in (function.name, "P" + function.name):
        print(f"{C_TYPES[function.returns]} {name}({function.parameters()}){warning};")
