host_list_sources = files('hosts.c', 'slurm.c')
command_line_sources = files(
  '../../runtime/job/limits.c',
  '../common/binding.c',
  'batch.c',
  'config_file.c',
  'dialects.c',
  'inherit.c',
  'map_by.c',
  'options.c',
  'parser.c',
  'placement.c',
)
