rdmabench = executable('rdmabench',
  'collectives.c', 'main.c', 'messages.c', 'options.c', 'pattern.c', 'report.c', 'sweep.c', 'tune.c',
  'json.c', 'stream.c', 'cm/cm.c', 'cm/connect.c', 'cm/datagram.c',
  include_directories: internal_includes, # for the inline functions of runtime/base alone
  dependencies: [rcoll_dep, verbs, rdmacm, jansson, libm],
  install: true,
  install_rpath: program_rpath,
)
install_man('rdmabench.1')
install_data('completion.bash', rename: 'rdmabench',
  install_dir: get_option('datadir') / 'bash-completion/completions')

# `./dev race` compiles the MPI programs for each library itself. These copies keep them and limit.c in repair.
executable('yardstick', 'peers/yardstick.c', dependencies: mpi_dep)
executable('patterns', 'peers/patterns.c', dependencies: mpi_dep)
executable('files', 'peers/files.c', dependencies: mpi_dep)
executable('one_sided', 'peers/windows.c', dependencies: mpi_dep)
executable('recovery', 'peers/recovery.c', dependencies: mpi_dep)
if host_machine.cpu_family() == 'x86_64'
  executable('limit', 'peers/limit.c',
    c_args: '-mavx2', override_options: 'optimization=3', dependencies: threads)
endif
executable('call_cost', 'call_cost.c', dependencies: mpi_dep)
executable('call_cost_mpich', 'call_cost.c', dependencies: mpich_dep)
