runtime_sources += files('addresses.c', 'mesh.c', 'tcp.c')
