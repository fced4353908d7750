if not add_languages('cpp', native: false, required: get_option('tests'))
  subdir_done()
endif
gtest = dependency('gmock', required: get_option('tests'), include_type: 'system')
if not gtest.found()
  subdir_done()
endif

# Runs a test program whole in Soft-RoCE guests:
#   test(NAME, in_guests, args: ['--hosts', '2', '--', program], suite: 'rdma', is_parallel: false)
in_guests = find_program('support/in-guests')

folders = ['support', 'reduce', 'rdma', 'mpi', 'collectives', 'messages', 'benchmarks', 'selection', 'fabric',
           'streams', 'check', 'mix', 'allocation']
# These have nothing in the suite 'sanitize', and would take a third of its build.
if get_option('b_sanitize') == 'none'
  folders += ['tools', 'launcher', 'plans', 'install', 'failures', 'placement', 'startup', 'tcp']
endif
foreach folder : folders
  subdir(folder)
endforeach
