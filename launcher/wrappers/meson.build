# How other people's builds find an installation: compiler wrappers, pkg-config and CMake.
mpi_home = get_option('libexecdir') / 'rcoll'
places = {
  'VERSION': meson.project_version(),
  'LIB_FROM_BIN': prefix_from['bindir'] / get_option('libdir'),
  'INCLUDE_FROM_BIN': prefix_from['bindir'] / get_option('includedir'),
  'MPI_HOME_FROM_BIN': prefix_from['bindir'] / mpi_home,
  'INCLUDE_FROM_LIB': prefix_from['libdir'] / get_option('includedir'),
  'FORTRAN': has_fortran ? fortran.cmd_array()[-1] : '',
  'ALLOW_MISMATCH': has_fortran ? ' '.join(allow_mismatch) : '',
  'FORTRAN_REQUIRES': has_fortran ? '' : 'rcoll-was-built-with-no-fortran-bindings',
}

configure_file(input: 'rdmacc.in', output: 'rdmacc', configuration: places, install_dir: get_option('bindir'))
install_symlink('rdmac++', pointing_to: 'rdmacc', install_dir: get_option('bindir'))
install_man('rdmacc.1')

foreach name : ['rcoll-config.cmake', 'rcoll-config-version.cmake']
  configure_file(input: name + '.in', output: name, configuration: places, format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/rcoll',
  )
endforeach

pkgconfig = import('pkgconfig')
library_path = ['-L${libdir}', '-Wl,-rpath,${libdir}']
pkgconfig.generate(
  name: 'rcoll',
  description: 'Collectives and messages between the ranks of a job',
  libraries: library_path + ['-lrcoll'],
)
pkgconfig.generate(
  name: 'rcoll-mpi',
  description: 'The MPI 5.0 standard ABI, on rcoll',
  libraries: library_path + ['-lmpi_abi'],
  subdirs: 'rcoll/mpi',
)
if has_fortran
  pkgconfig.generate(
    name: 'rcoll-mpi-fortran',
    description: 'mpif.h and the modules mpi and mpi_f08, on rcoll',
    libraries: library_path + ['-lrcoll_fortran', '-lmpi_abi'],
    subdirs: 'rcoll/mpi',
  )
endif

# The names that Open MPI and MPICH use stay in a folder of their own, so that they shadow another MPI only
# when a user asks. It has the usual bin, include and lib, and so can serve as MPI_HOME.
prefix_from_home = '..' / prefix_from['libexecdir']
bin_from_home = prefix_from_home / get_option('bindir')
lib_from_home = prefix_from_home / get_option('libdir')
mpi_aliases = [
  ['bin', bin_from_home / 'rdmacc', ['mpicc', 'mpicxx', 'mpic++', 'mpiCC', 'mpifort', 'mpif90', 'mpif77']],
  ['bin', bin_from_home / 'rdmarun', ['mpiexec', 'mpirun']],
  ['lib', lib_from_home / 'libmpi_abi.so.1',
    ['libmpi_abi.so.1', 'libmpi_abi.so', 'libmpi.so', 'libmpi_cxx.so', 'libmpich.so', 'libmpicxx.so', 'libmpichcxx.so'],
  ],
  # libmpi_abi looks for librcoll in the folder from which it was loaded.
  ['lib', lib_from_home / 'librcoll.so.0', ['librcoll.so.0', 'librcoll.so']],
]
if has_fortran
  mpi_aliases += [['lib', lib_from_home / 'librcoll_fortran.so.0', ['librcoll_fortran.so.0', 'librcoll_fortran.so',
    'libmpifort.so', 'libmpichfort.so', 'libmpi_mpifh.so', 'libmpi_usempif08.so', 'libmpi_usempi_ignore_tkr.so',
  ]]]
endif
foreach alias : mpi_aliases
  foreach name : alias[2]
    install_symlink(name, pointing_to: '..' / alias[1], install_dir: mpi_home / alias[0])
  endforeach
endforeach
install_symlink('include', pointing_to: prefix_from_home / get_option('includedir') / 'rcoll/mpi', install_dir: mpi_home)

install_data('pkg-config', install_dir: mpi_home / 'bin', install_mode: 'rwxr-xr-x')
mpi_modules = {
  'mpi.pc.in': ['mpi', 'mpi-c', 'mpi-cxx', 'mpich', 'ompi', 'ompi-c', 'ompi-cxx'],
  'mpi-fort.pc.in': ['mpi-fort', 'ompi-fort', 'ompi-f77', 'ompi-f90'],
}
foreach template, names : mpi_modules
  foreach name : names
    configure_file(input: template, output: name + '.pc', configuration: places, install_dir: mpi_home / 'lib/pkgconfig')
  endforeach
endforeach
