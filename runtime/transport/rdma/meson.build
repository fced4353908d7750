# These need no device, so tests and the fuzz target build them too.
rdma_pure_sources = files('../../job/devices.c', 'budget.c', 'routes.c', 'wire.c')

runtime_sources += rdma_pure_sources + files(
  'dial.c',
  'failure.c',
  'handshake.c',
  'link.c',
  'port.c',
  'rdma.c',
  'receive.c',
  'send.c',
  'survey.c',
)
