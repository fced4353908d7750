if not add_languages('cpp', native: false, required: get_option('tests'))
  subdir_done()
endif
gtest = dependency('gmock', required: get_option('tests'), include_type: 'system')
if not gtest.found()
  subdir_done()
endif

# A test program is registered with test(). Its suites say where ./dev test runs it; see docs/developing.md.
# This runs one whole in Soft-RoCE guests:
#   test(NAME, in_guests, args: ['--hosts', '2', '--', program], suite: 'rdma', timeout: guest_timeout)
in_guests = find_program('support/in-guests')
guest_timeout = 1500

sanitizer = get_option('b_sanitize')
folders = ['support', 'reduce', 'launcher', 'mpi', 'collectives', 'messages', 'mix', 'failures', 'allocation', 'tcp',
           'rdma', 'registration', 'fabric', 'streams', 'check', 'benchmarks', 'selection', 'placement', 'startup',
           'progress', 'boards', 'scale', 'peers', 'mpich', 'fortran', 'recovery', 'deaths', 'sessions',
           'store']
if sanitizer == 'none'
  folders += ['plans', 'growth', 'install', 'tools', 'pytorch']
endif
foreach folder : folders
  subdir(folder)
endforeach
