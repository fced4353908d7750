# mpif.h and the modules with MPICH's constants, as a program that was built for MPICH has them compiled in.
mpich_inputs = [interfaces_script, mpich_constants]
mpich_interfaces = [
  custom_target(input: mpich_inputs, output: 'mpif.h', kwargs: make_header),
  custom_target(
    input: custom_target(input: mpich_inputs, output: 'modules.f90', kwargs: make_modules),
    output: ['modules.o', 'mpi.mod', 'mpi_f08.mod'],
    command: compile_modules,
  ),
]
