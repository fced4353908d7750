install_test = executable('install_test', 'install_test.cpp', 'mpi_builds_test.cpp', 'mpich_test.cpp',
  cpp_args: [
    '-DPREFIX="@0@"'.format(get_option('prefix')),
    '-DLIBDIR="@0@"'.format(get_option('libdir')),
  ],
  dependencies: test_support_dep,
)
# The cases share one installation.
test('install', install_test, suite: 'whole', timeout: 900)
