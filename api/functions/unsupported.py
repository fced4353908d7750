"""Prints the definitions of the unsupported functions. Programs import these without calling them, so each
exists, and raises an error."""

from table import functions

print('#include "api/mpi/core/entry.h"\n\n#pragma GCC diagnostic ignored "-Wunused-parameter"')
for function in functions():
    if "unsupported" in function.marks:
        comm = function.first("comm")
        raise_on = comm.name if comm and comm.direction == "in" else "NO_COMM"
        print(f"\nENTRY({function.name}, {function.parameters()})")
        print(f'{{\n    return rcoll_mpi_unsupported({raise_on}, "{function.name}");\n}}')
