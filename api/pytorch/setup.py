"""Builds the extension against the installed PyTorch, and against the rcoll that pkg-config finds."""

import os
import shlex
import subprocess
import sys
from glob import glob

from setuptools import setup

try:
    import torch
    from torch.utils.cpp_extension import BuildExtension, CppExtension
except ModuleNotFoundError as error:
    sys.exit(f"rcoll-torch: {error}. Install PyTorch first, and give pip the option --no-build-isolation.")


def ask_pkg_config(option: str) -> list[str]:
    command = [os.environ.get("PKG_CONFIG", "pkg-config"), option, "rcoll"]
    try:
        return shlex.split(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout)
    except (OSError, subprocess.CalledProcessError):
        sys.exit("rcoll-torch: pkg-config does not find rcoll. Install both, and if rcoll is in an unusual "
                 "place, add its lib/pkgconfig to PKG_CONFIG_PATH.")


setup(
    version=ask_pkg_config("--modversion")[0],
    # PyTorch keeps its C++ interface only within a minor version.
    install_requires=["torch == {}.{}.*".format(*torch.__version__.split(".")[:2])],
    packages=["rcoll_torch"],
    ext_modules=[CppExtension(
        "rcoll_torch._backend",
        sources=sorted(glob("*.cpp")),
        depends=glob("*.h"),
        extra_compile_args=[*ask_pkg_config("--cflags"), "-O2", "-g0", "-fvisibility=hidden"],
        extra_link_args=ask_pkg_config("--libs"),
    )],
    cmdclass={"build_ext": BuildExtension},
)
