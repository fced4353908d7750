if not has_fortran or sanitizer == 'thread'
  subdir_done()
endif
subdir('mpich')

# The programs for MPICH's ABI do not link modules.o, so they take the modules' symbols from libmpifort.so.12.
abis = {
  'standard': [[mpif_h, fortran_modules], 'api/fortran', mpi_dep, libfortran],
  'mpich': [mpich_interfaces, 'tests/fortran/mpich', mpich_dep, libmpichfort],
}
libgfortran = cc.find_library('gfortran')
# Each compilation writes modules of the same names.
in_own_folder = ['sh', '-c', 'mkdir -p "$0" && exec "$@"', '@PRIVATE_DIR@']
programs = []
foreach abi, parts : abis
  foreach binding : ['header', 'module', 'f08']
    name = abi + '_' + binding
    # mpif.h has no interfaces, so there the compiler must put up with buffers of different types.
    checks = binding == 'header' ? ['-w', allow_mismatch] : ['-Werror']
    compiled = custom_target(input: 'ranks.F90', output: name + '.o',
      command: in_own_folder + fortran.cmd_array() + checks + ['-DBINDING_' + binding, '-fPIC', '-ffree-line-length-none',
        '-I' + meson.project_build_root() / parts[1], '-J@PRIVATE_DIR@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
      depends: parts[0],
      depend_files: ['arguments.inc', 'binding.inc', 'callbacks.inc', 'modern.inc', 'old.inc', 'operators.inc'],
    )
    programs += executable(name, compiled, 'c_side.c',
      c_args: '-Wno-attribute-warning',
      dependencies: [parts[2], rank_support_dep, libgfortran],
      link_with: parts[3],
    )
  endforeach
endforeach

test('fortran', executable('fortran_test', 'fortran_test.cpp', dependencies: test_support_dep),
  depends: programs + [rdmarun],
  suite: 'sanitize-in-ci',
  timeout: 900,
)
