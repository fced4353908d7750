libevent = dependency('libevent_core', version: '>= 2.1')

subdir('check')
subdir('front')

# What reads bytes that others wrote. The tests compile these again, for fuzzing.
launcher_parser_sources = base_sources + host_list_sources + files('common/util.c', 'common/wire.c', 'common/job.c')

# libibverbs is numbered 1.ABI.RELEASE, where the release is that of rdma-core.
verbs_version = verbs.version().split('.')
rdma_core_version = verbs_version.length() > 3 ? verbs_version[2] + '.' + verbs_version[3] : verbs.version()
launcher_arguments = [
  '-DRDMA_CORE_VERSION="@0@"'.format(rdma_core_version),
  '-DMPICH_FOLDER="@0@"'.format(prefix_from['bindir'] / mpich_folder),
]

rdmarun = executable('rdmarun', launcher_parser_sources, command_line_sources,
  'main.c', 'common/channel.c', 'common/deadline.c', 'common/process.c', 'common/srun.c', 'common/ulimits.c',
  'agent/accept.c', 'agent/agent.c', 'agent/checkpoint.c', 'agent/connections.c', 'agent/environment.c',
  'agent/exec.c', 'agent/filters.c', 'agent/heartbeat.c', 'agent/input.c', 'agent/keeper.c', 'agent/processes.c',
  'agent/ranks.c', 'agent/records.c', 'agent/server.c', 'agent/streams.c', 'agent/terminal.c', 'agent/upcalls.c',
  'front/agents.c', 'front/deaths.c', 'front/fences.c', 'front/files.c', 'front/front.c', 'front/input.c',
  'front/output.c', 'front/status.c', 'front/summary.c', 'front/terminal.c', 'front/timeline.c', status_sources,
  # A callback takes the parameters that libevent or PMIx gives it, and seldom needs them all.
  c_args: launcher_arguments + ['-Wno-unused-parameter'],
  include_directories: internal_includes,
  dependencies: [libevent, dependency('libevent_pthreads'), pmix, hwloc, threads],
  install: true,
)
rdmarun_check = executable('rdmarun-check', check_sources, dependencies: [rcoll_internal_dep, jansson],
  install: true)
install_man('rdmarun.1')
install_data('rdmarun.bash', rename: 'rdmarun', install_dir: get_option('datadir') / 'bash-completion/completions')
