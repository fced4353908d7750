base_sources = files('base/error.c', 'base/settings.c')
runtime_sources = base_sources + files(
  'base/counters.c',
  'job/identity.c',
  'job/job.c',
  'job/limits.c',
  'message/channel.c',
  'message/control.c',
  'message/match.c',
  'message/memory.c',
  'message/peer.c',
  'message/progress.c',
  'transport/paths.c',
  'transport/self.c',
  'transport/stream.c',
  'transport/shm/board.c',
  'transport/shm/handover.c',
  'transport/shm/segment.c',
  'transport/shm/shm.c',
  'transport/tcp/addresses.c',
  'transport/tcp/mesh.c',
  'transport/tcp/tcp.c',
)
subdir('transport/rdma')
