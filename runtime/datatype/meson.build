reduce_sources = files('kernel.c', 'types.c')

form_flags = {'portable': []}
if host_machine.cpu_family() == 'x86_64'
  form_flags += {
    'avx2': ['-mavx2', '-mf16c'],
    'avx512': ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl', '-mf16c'],
  }
endif

reduce_forms = []
foreach form, flags : form_flags
  reduce_forms += static_library('reduce_' + form, 'form.c',
    include_directories: internal_includes,
    # Without -fno-trapping-math, a choice between two floats stays a branch and is not vectorised.
    c_args: flags + ['-DFORM_TABLE=rcoll_kernels_' + form, '-fno-trapping-math'],
    override_options: get_option('b_sanitize') == 'none' ? ['optimization=3'] : [],
    gnu_symbol_visibility: 'hidden',
    pic: true,
  )
endforeach
