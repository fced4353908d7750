"""Small programs on conda-forge's MPICH builds, each of which checks its own answer: cases.py CASE RANKS

They write their files in the current folder.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size


def library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(f"{sys.prefix}/lib/{name}", ctypes.RTLD_GLOBAL)


def address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def mpi4py() -> None:
    assert world.allreduce(rank + 1) == size * (size + 1) // 2
    assert world.bcast({"from": rank}, root=size - 1) == {"from": size - 1}
    total = np.empty(1000)
    world.Allreduce(np.arange(1000.0) * (rank + 1), total)
    assert (total == np.arange(1000.0) * size * (size + 1) / 2).all()
    left, status = (rank - 1) % size, MPI.Status()
    sending = world.isend("x" * 100_000 * (rank + 1), (rank + 1) % size, tag=rank)
    assert len(world.recv(status=status)) == 100_000 * (left + 1)
    assert status.source == status.tag == left
    sending.wait()


def futures() -> None:
    from mpi4py.futures import MPICommExecutor
    with MPICommExecutor() as executor:
        if executor is not None:
            assert list(executor.map(pow, range(20), [2] * 20)) == [n * n for n in range(20)]


def fftw() -> None:
    """A transform of 32 x 32 numbers, which is spread by rows, equals NumPy's."""
    fftw_library = library("libfftw3.so.3")
    ctypes.CDLL(MPI.__file__, ctypes.RTLD_GLOBAL)  # libfftw3_mpi relies on the program to load MPI.
    parallel = library("libfftw3_mpi.so.3")
    parallel.fftw_mpi_init()
    n, rows, first = ctypes.c_ssize_t(32), ctypes.c_ssize_t(), ctypes.c_ssize_t()
    room = parallel.fftw_mpi_local_size_2d(n, n, world.py2f(), ctypes.byref(rows), ctypes.byref(first))
    data = np.zeros(room, complex)
    forward, estimate = -1, 64
    parallel.fftw_mpi_plan_dft_2d.restype = ctypes.c_void_p
    plan = parallel.fftw_mpi_plan_dft_2d(n, n, address(data), address(data), world.py2f(), forward, estimate)
    whole, own = np.random.default_rng(1).random((32, 32)), slice(first.value, first.value + rows.value)
    data[:rows.value * 32] = whole[own].ravel()
    fftw_library.fftw_execute(ctypes.c_void_p(plan))
    assert rows.value == 32 // size and np.allclose(data[:rows.value * 32], np.fft.fft2(whole)[own].ravel())


def scalapack() -> None:
    """Solves a dense system of order 64 on a grid with two rows."""
    lib = library("libscalapack.so")
    n, block, rows, columns = 64, 4, 2, size // 2
    context = ctypes.c_int()
    lib.Cblacs_get(-1, 0, ctypes.byref(context))
    lib.Cblacs_gridinit(ctypes.byref(context), b"Row", rows, columns)
    row, column = divmod(rank, columns)
    own_rows, own_columns = np.arange(n) // block % rows == row, np.arange(n) // block % columns == column
    matrix, solution = np.random.default_rng(1).random((n, n)), np.arange(1.0, n + 1)
    a, b = np.asfortranarray(matrix[own_rows][:, own_columns]), (matrix @ solution)[own_rows]
    shape_a, shape_b = (np.array([1, context.value, n, width, block, block, 0, 0, len(b)], "i")
                        for width in (n, 1))
    order, one, info, pivots = np.array(n, "i"), np.array(1, "i"), np.array(-1, "i"), np.zeros(n + block, "i")
    lib.pdgesv_(*map(address, (order, one, a, one, one, shape_a, pivots, b, one, one, shape_b, info)))
    assert info == 0 and (column > 0 or np.allclose(b, solution[own_rows]))
    lib.Cblacs_gridexit(context)


def petsc(options: str) -> None:
    """Solves a Laplacian of order 200, and reads the solution back from a file."""
    import petsc4py
    petsc4py.init(["petsc", "-ksp_rtol", "1e-12", *options.split()])
    from petsc4py import PETSc
    n = 200
    matrix = PETSc.Mat().createAIJ((n, n), nnz=3)
    for i in range(*matrix.getOwnershipRange()):
        for j in range(max(i - 1, 0), min(i + 2, n)):
            matrix[i, j] = 2 if i == j else -1
    matrix.assemble()
    exact, b = matrix.createVecs()
    exact.array[:] = np.sin(np.arange(*exact.getOwnershipRange()))
    matrix.mult(exact, b)
    solver, found, read = PETSc.KSP().create(), exact.duplicate(), exact.duplicate()
    solver.setOperators(matrix)
    solver.setFromOptions()
    solver.solve(b, found)
    for mode, action in (("w", found.view), ("r", read.load)):
        viewer = PETSc.Viewer().createBinary("vector", mode)
        action(viewer)
        viewer.destroy()
    assert (read - exact).norm() < 1e-6
    assert all(PETSc.Options().used(word[1:]) for word in options.split() if word[0] == "-")


def h5py() -> None:
    import h5py
    expected = np.arange(size * 1000).reshape(size, 1000)
    with h5py.File("data.h5", "w", driver="mpio", comm=world) as file:
        file.create_dataset("alone", expected.shape, "i8")[rank] = expected[rank]
        for name, compression in (("together", None), ("compressed", "gzip")):
            dataset = file.create_dataset(name, expected.shape, "i8", compression=compression)
            with dataset.collective:
                dataset[:, rank::size] = expected[:, rank::size]
    with h5py.File("data.h5", "r", driver="mpio", comm=world) as file:
        assert len(file) == 3 and all((dataset[:] == expected).all() for dataset in file.values())


def netcdf(form: str) -> None:
    import netCDF4
    expected = np.arange(size * 1000.0).reshape(size, 1000)
    with netCDF4.Dataset("data.nc", "w", parallel=True, comm=world, format=form) as file:
        file.createDimension("rank", size)
        file.createDimension("x", 1000)
        for name in ("alone", "together"):
            file.createVariable(name, "f8", ("rank", "x"))
        for name in ("alone", "together"):
            file[name].set_collective(name == "together")
            file[name][rank] = expected[rank]
    with netCDF4.Dataset("data.nc", parallel=True, comm=world) as file:
        assert file.data_model == form
        assert all((file[name][:] == expected).all() for name in ("alone", "together"))


CASES: dict[str, Callable[[], None]] = {
    "mpi4py": mpi4py,
    "futures": futures,
    "fftw": fftw,
    "scalapack": scalapack,
    "petsc": partial(petsc, "-ksp_type cg -pc_type gamg"),
    "petsc-mumps": partial(petsc, "-ksp_type preonly -pc_type lu -pc_factor_mat_solver_type mumps"),
    "petsc-mpiio": partial(petsc, "-ksp_type cg -viewer_binary_mpiio"),
    "petsc-window": partial(petsc, "-ksp_type cg -sf_type window"),
    "h5py": h5py,
    "netcdf4": partial(netcdf, "NETCDF4"),
    "netcdf3": partial(netcdf, "NETCDF3_64BIT_DATA"),
}

if __name__ == "__main__":
    assert MPI.Get_library_version().startswith("rcoll") and size == int(sys.argv[2])
    CASES[sys.argv[1]]()
