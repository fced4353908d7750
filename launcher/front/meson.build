host_list_sources = files('hosts.c', 'slurm.c')
command_line_sources = files('../binding.c', 'inherit.c', 'options.c', 'placement.c')
