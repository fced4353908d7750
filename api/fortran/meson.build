# The Fortran bindings. arguments.h says how they work.
#
# The libraries are written in C, so ready-made programs run even where there is no Fortran compiler. Only the
# modules need one, and only gfortran will do, since the libraries know how it passes arguments.
has_fortran = false
if get_option('fortran').disabled()
  subdir_done()
endif

fortran_sources = files('arguments.c', 'attributes.c', 'callbacks.c', 'extras.c', 'sections.c')
fortran_generator = from_the_table + {'depend_files': from_the_table['depend_files'] + files('procedures.py')}
fortran_library = {
  # Unsupported functions have bindings too. Optimising these short functions further would only take time.
  'c_args': ['-fno-plt', '-Wno-attribute-warning'] + (get_option('optimization') in ['2', '3'] ? ['-O1'] : []),
  'gnu_symbol_visibility': 'hidden',
  'install': true,
  'install_rpath': '$ORIGIN',
}
entry_points = {}
foreach abi : ['standard', 'mpich']
  entry_points += {abi: custom_target(input: 'entry_points.py', output: abi + '_entry_points.c',
    kwargs: fortran_generator + {'command': from_the_table['command'] + [abi]},
  )}
endforeach

libmpichfort = shared_library('mpifort', fortran_sources, entry_points['mpich'],
  dependencies: mpich_dep,
  soversion: '12',
  install_dir: mpich_folder,
  kwargs: fortran_library,
)
install_symlink('libmpichfort.so.12', pointing_to: 'libmpifort.so.12', install_dir: mpich_folder) # Debian's name

has_fortran = add_languages('fortran', native: false, required: get_option('fortran'))
if has_fortran
  fortran = meson.get_compiler('fortran')
  has_fortran = get_option('fortran').require(fortran.get_id() == 'gcc' and fortran.version().version_compare('>= 8'),
    error_message: 'the Fortran modules need gfortran 8 or later').allowed()
endif
if not has_fortran
  warning('There is no gfortran 8 or later, so mpif.h, the modules mpi and mpi_f08, and mpifort will be missing.')
  subdir_done()
endif

allow_mismatch = fortran.version().version_compare('>= 10') ? ['-fallow-argument-mismatch'] : []

# These take the header of an ABI's constants as their second input.
make_header = fortran_generator + {'command': [python, '-B', '@INPUT0@', 'header', '@INPUT1@']}
make_modules = fortran_generator + {'command': [python, '-B', '@INPUT0@', 'modules', '@INPUT1@']}
interfaces_script = files('interfaces.py')
standard_inputs = interfaces_script + files('../../include/rcoll_mpi/constants.h')

mpif_h = custom_target(input: standard_inputs, output: 'mpif.h', kwargs: make_header,
  install: true,
  install_dir: mpi_headers,
)
mpif_ext_h = custom_target(input: standard_inputs, output: 'mpif-ext.h',
  kwargs: fortran_generator + {'command': [python, '-B', '@INPUT0@', 'extensions', '@INPUT1@']},
  install: true,
  install_dir: mpi_headers,
)
# Meson's own rules for Fortran can neither install modules nor tell two of one name apart.
compile_modules = fortran.cmd_array() + ['-O2', '-fPIC', '-ffree-line-length-none', '-J@OUTDIR@', '-c', '@INPUT@', '-o', '@OUTPUT0@']
fortran_modules = custom_target(
  input: custom_target(input: standard_inputs, output: 'modules.f90', kwargs: make_modules),
  output: ['modules.o', 'mpi.mod', 'mpi_f08.mod', 'mpi_ext.mod', 'mpi_f08_ext.mod'],
  command: compile_modules,
  install: true,
  install_dir: [false, mpi_headers, mpi_headers, mpi_headers, mpi_headers],
)

libfortran = shared_library('rcoll_fortran', fortran_sources, entry_points['standard'], fortran_modules[0],
  include_directories: internal_includes,
  dependencies: mpi_dep,
  soversion: '0',
  kwargs: fortran_library,
)
