# MPICH's binary interface, over libmpi_abi. translate.h says how it works.
mpich_from_the_table = from_the_table + {
  'depend_files': from_the_table['depend_files'] + files('constants.py', 'constants.txt', 
    '../../include/rcoll_mpi/bindings.h', '../../include/rcoll_mpi/constants.h'),
}
mpich_constants = custom_target(input: 'constants.py', output: 'mpich_constants.h', kwargs: mpich_from_the_table)

libmpich = shared_library('mpi', 'callbacks.c', 'results.c', 'special.c',
  custom_target(input: 'conversions.py', output: 'conversions.h', kwargs: mpich_from_the_table),
  custom_target(input: 'calls.py', output: 'calls.c', kwargs: mpich_from_the_table),
  include_directories: internal_includes,
  dependencies: [mpi_dep, dependency('dl')],
  link_args: [
    '-Wl,-Bsymbolic-functions',
    # It finds the functions of libmpi_abi with dlsym, so the linker sees no need for that library.
    '-Wl,--no-as-needed', libmpi_abi.full_path(),
    # MPICH 5 has a libmpi_abi.so.1 too. An RPATH, unlike a RUNPATH, is searched before LD_LIBRARY_PATH.
    '-Wl,--disable-new-dtags',
  ],
  gnu_symbol_visibility: 'hidden',
  soversion: '12',
  install: true,
  install_dir: mpich_folder,
  install_rpath: '$ORIGIN/../..',
)

libmpichcxx = shared_library('mpicxx', 'cxx.c', soversion: '12', install: true, install_dir: mpich_folder)

# Debian's names.
install_symlink('libmpich.so.12', pointing_to: 'libmpi.so.12', install_dir: mpich_folder)
install_symlink('libmpichcxx.so.12', pointing_to: 'libmpicxx.so.12', install_dir: mpich_folder)

# The dynamic linker loads it apart from the program, where a sanitizer's library cannot follow.
mpich_redirect = shared_module('redirect', 'redirect.c',
  name_prefix: '',
  dependencies: dependency('dl'),
  override_options: ['b_sanitize=none', 'b_coverage=false'],
  install: true,
  install_dir: mpich_folder,
)

# For code that is compiled as if against MPICH. This folder's mpi.h must come ahead of the standard one.
mpich_dep = declare_dependency(
  sources: [mpich_constants, mpi_prototypes],
  include_directories: [include_directories('include'), internal_includes],
  link_with: libmpich,
)
