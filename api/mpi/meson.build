# The folders follow the standard's chapters, and each uses only those before it:
#   core/      handles, errors, info objects, statuses, and the communicator object that errors are raised on
#   datatype/  derived datatypes and packing
#   p2p/       point-to-point messages and requests
#   comm/      groups, communicator management and attribute caching
#   topo/      process topologies
#   coll/      collectives and reduction operators
#   rma/       windows
#   tools/     the tool interface, MPI_T
#   io/        files

mpi_arguments = ['-fno-plt']

# Each call that has a `_c` form is written once, and compiled for both widths of count.
counted_sources = files(
  'datatype/constructors.c', 'datatype/pack.c', 'datatype/queries.c',
  'p2p/partitioned.c', 'p2p/send_recv.c',
  'coll/equal_blocks.c', 'coll/neighbors.c', 'coll/reductions.c', 'coll/varying_blocks.c',
  'rma/accesses.c', 'rma/memory.c',
  'io/read_write.c',
)
large_count_calls = static_library('mpi_large_counts', counted_sources,
  c_args: mpi_arguments + ['-DLARGE_COUNTS_BUILD=1'],
  include_directories: internal_includes,
  dependencies: mpi_header_dep,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

libmpi_abi = shared_library('mpi_abi', counted_sources,
  'core/attributes.c', 'core/comm.c', 'core/conversions.c', 'core/environment.c', 'core/error_codes.c',
  'core/errors.c', 'core/info.c', 'core/memory.c', 'core/object.c', 'core/status.c',
  'datatype/datatype.c', 'datatype/external32.c', 'datatype/fortran.c', 'datatype/flatten.c',
  'datatype/predefined.c', 'datatype/staging.c',
  'p2p/buffered.c', 'p2p/completion.c', 'p2p/generalised.c', 'p2p/hooks.c', 'p2p/probe.c', 'p2p/request.c',
  'p2p/task.c',
  'comm/caching.c', 'comm/constructors.c', 'comm/group.c', 'comm/management.c', 'comm/names.c',
  'comm/hardware.c', 'comm/process_sets.c', 'comm/recovery.c',
  'topo/cartesian.c', 'topo/dims.c', 'topo/distributed_graph.c', 'topo/graph.c', 'topo/topology.c',
  'coll/collective.c', 'coll/op.c', 'coll/overlap.c',
  'rma/epochs.c', 'rma/window.c',
  'tools/categories.c', 'tools/control.c', 'tools/events.c', 'tools/performance.c', 'tools/tools.c',
  'io/access.c', 'io/aggregation.c', 'io/agreement.c', 'io/datarep.c', 'io/file.c', 'io/hints.c',
  'io/independent.c', 'io/management.c', 'io/open.c', 'io/pointers.c', 'io/view.c',
  'init.c', 'removed.c', unsupported_calls,
  c_args: mpi_arguments + ['-DLARGE_COUNTS_BUILD=0'],
  link_whole: large_count_calls,
  include_directories: internal_includes,
  dependencies: [mpi_header_dep, rcoll_dep, hwloc, threads, dependency('dl')],
  gnu_symbol_visibility: 'hidden',
  # libmpi.so.12 defines the same names, and must not get the calls that this library makes to itself.
  link_args: '-Wl,-Bsymbolic-functions',
  soversion: '1',
  install: true,
  install_rpath: '$ORIGIN',
)

mpi_dep = declare_dependency(link_with: libmpi_abi, dependencies: mpi_header_dep)
