project('rcoll', 'c',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'cpp_std=c++17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DRCOLL_VERSION="@0@"'.format(meson.project_version()),
  # A fused multiply-add rounds once, so using it on only some CPUs would change a result's bits.
  '-ffp-contract=off',
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes',
  language: 'c',
)

public_includes = include_directories('include')
internal_includes = include_directories('.', 'include')

threads = dependency('threads')
pmix = dependency('pmix', include_type: 'system')
hwloc = dependency('hwloc', version: '>= 2.0')
verbs = dependency('libibverbs')
rdmacm = dependency('librdmacm')

subdir('runtime')
