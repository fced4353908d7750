# How other people's builds find an installation: compiler wrappers, pkg-config and CMake.
places = {
  'VERSION': meson.project_version(),
  'LIB_FROM_BIN': prefix_from['bindir'] / get_option('libdir'),
  'INCLUDE_FROM_BIN': prefix_from['bindir'] / get_option('includedir'),
  'INCLUDE_FROM_LIB': prefix_from['libdir'] / get_option('includedir'),
}

configure_file(input: 'rdmacc.in', output: 'rdmacc', configuration: places, install_dir: get_option('bindir'))
install_symlink('rdmac++', pointing_to: 'rdmacc', install_dir: get_option('bindir'))
install_man('rdmacc.1')

# MPI's customary names stay apart, so that they shadow another MPI only when a user asks.
foreach name, program : {'mpicc': 'rdmacc', 'mpicxx': 'rdmacc', 'mpiexec': 'rdmarun', 'mpirun': 'rdmarun'}
  install_symlink(name,
    pointing_to: '../..' / prefix_from['libexecdir'] / get_option('bindir') / program,
    install_dir: get_option('libexecdir') / 'rcoll/bin',
  )
endforeach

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
