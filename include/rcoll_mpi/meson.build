# In a folder of their own, so that they shadow no other MPI's.
mpi_headers = get_option('includedir') / 'rcoll/mpi'
install_headers('../mpi.h', '../mpi-ext.h', install_dir: mpi_headers)
install_headers('bindings.h', 'callbacks.h', 'constants.h', 'fortran_handles.h', install_dir: mpi_headers / 'rcoll_mpi')

mpi_prototypes = custom_target(input: '../../api/functions/prototypes.py', output: 'calls.h', kwargs: from_the_table,
  install: true,
  install_dir: mpi_headers / 'rcoll_mpi',
)
# Whatever includes mpi.h depends on this, or on mpi_dep.
mpi_header_dep = declare_dependency(sources: mpi_prototypes, include_directories: public_includes)
