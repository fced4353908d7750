native_sources = files(
  'arguments.c',
  'clocks.c',
  'collectives.c',
  'communicators.c',
  'layouts.c',
  'lifecycle.c',
  'messages.c',
  'operators.c',
  'report.c',
  'requests.c',
  'submit.c',
  'windows.c',
)
