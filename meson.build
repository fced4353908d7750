project('rcoll', 'c',
  version: '0.2.0',
  license: 'BSD-3-Clause',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu17', 'cpp_std=c++17', 'warning_level=2', 'buildtype=debugoptimized', 'pkgconfig.relocatable=true',
    'libdir=lib', # Meson may guess lib64, where Debian's CMake and pkg-config do not look.
  ],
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
if get_option('b_coverage')
  # Threads share the counters, so these must be atomic. Counting the tests' own lines would only slow them.
  add_project_arguments('-fprofile-update=atomic', '-fprofile-exclude-files=^(\\.\\./)+tests/;^/usr/include/',
    language: ['c', 'cpp'])
  add_project_arguments('-include', meson.project_source_root() / 'tests/support/coverage.h', language: 'c')
endif

public_includes = include_directories('include')
internal_includes = include_directories('.', 'include')

threads = dependency('threads')
pmix = dependency('pmix', include_type: 'system')
hwloc = dependency('hwloc', version: '>= 2.1')
verbs = dependency('libibverbs', version: '>= 1.13') # rdma-core 35, for ibv_is_fork_initialized
rdmacm = dependency('librdmacm')
# runtime/watchdog/stack.c loads it when it is needed.
libdw = [dependency('libdw').partial_dependency(compile_args: true, includes: true), dependency('dl')]
jansson = dependency('jansson', version: '>= 2.11') # for the programs' reports; the library does not use it

libm = cc.find_library('m')
runtime_deps = [threads, pmix, hwloc, verbs, rdmacm, libdw, libm]

# Installed files find each other by relative paths, so that the tree can be moved.
prefix_from = {}
foreach folder : ['bindir', 'libdir', 'libexecdir']
  steps = []
  foreach name : get_option(folder).split('/')
    steps += '..'
  endforeach
  prefix_from += {folder: get_option(folder).startswith('/') ? get_option('prefix') : '/'.join(steps)}
endforeach
program_rpath = '$ORIGIN' / prefix_from['bindir'] / get_option('libdir')
# No search path has this folder, so the libraries of MPICH's interface shadow no real MPICH.
mpich_folder = get_option('libdir') / 'rcoll/mpich'

subdir('api/functions')
subdir('include/rcoll_mpi')
subdir('runtime')
subdir('collectives')
subdir('api/native')

# Optimising across files lets a short message's path through the layers be inlined.
lto = get_option('optimization') in ['2', '3'] and get_option('b_sanitize') == 'none' and cc.get_id() == 'gcc'
rcoll_objects = static_library('rcoll_objects', runtime_sources, collectives_sources, native_sources,
  include_directories: internal_includes,
  dependencies: runtime_deps,
  link_with: reduce_forms,
  c_args: ['-fno-semantic-interposition'] + (lto ? ['-flto', '-ffat-lto-objects'] : []),
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
librcoll = shared_library('rcoll',
  link_whole: rcoll_objects,
  dependencies: runtime_deps,
  # Under LeakSanitizer the library installs a hook that cannot be removed, so it must stay mapped.
  link_args: ['-Wl,-Bsymbolic-functions', '-Wl,-z,nodelete'] + (lto ? ['-flto=auto'] : []),
  version: meson.project_version(),
  soversion: 0,
  install: true,
  # With a run path of its own, it does not take libibverbs or PMIx from the RPATH of a program such as conda's.
  install_rpath: '$ORIGIN',
)
install_headers('include/rcoll.h', 'include/rcoll_ext.h')
rcoll_dep = declare_dependency(link_with: librcoll, include_directories: public_includes)
rcoll_internal_dep = declare_dependency(
  link_with: rcoll_objects,
  include_directories: internal_includes,
  dependencies: runtime_deps,
  link_args: lto ? ['-fno-lto'] : [],
)
meson.override_dependency('rcoll', rcoll_dep)

subdir('launcher')
subdir('api/mpi')
subdir('api/mpich')
subdir('api/fortran')
subdir('launcher/wrappers')
subdir('benchmarks')
subdir('examples')

if get_option('tests').disable_auto_if(meson.is_subproject()).allowed()
  subdir('tests')
endif
