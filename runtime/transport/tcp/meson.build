runtime_sources += files('addresses.c', 'hello.c', 'interfaces.c', 'listener.c', 'mesh.c', 'tcp.c')
# Before glibc 2.34, getaddrinfo_a is in a library of its own.
runtime_deps += [dependency('nettle'), cc.find_library('anl', required: false)]
