"""Reads constants.txt. Run as a program, it prints those constants as MPICH's mpi.h defines them."""

from __future__ import annotations

import re
from pathlib import Path

from table import C_TYPES


def constants() -> dict[str, dict[str, int]]:
    """For each kind, its constants' values by name. These are signed, as in an int."""
    text = re.sub(r"#.*", "", Path(__file__).with_name("constants.txt").read_text())
    kinds = {}
    for row in filter(None, re.sub(r"\n +", " ", text).splitlines()):
        kind, pairs = row.split(":")
        values = (pair.split("=") for pair in pairs.split())
        kinds[kind] = {name: (int(value, 0) + 2**31) % 2**32 - 2**31 for name, value in values}
    return kinds


if __name__ == "__main__":
    for kind, values in constants().items():
        c_type = C_TYPES.get(kind, "int")
        for name, value in values.items():
            print(f"#define {name} ({value})" if c_type == "int" else f"#define {name} (({c_type}){value})")
