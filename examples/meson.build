executable('hello', 'hello.c', dependencies: rcoll_dep)
executable('hello_mpi', 'hello_mpi.c', dependencies: mpi_dep)
executable('gradient_descent', 'gradient_descent.c', dependencies: rcoll_dep)
executable('halo', 'halo.c', dependencies: rcoll_dep)
