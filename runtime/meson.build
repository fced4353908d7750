base_sources = files('base/clock.c', 'base/error.c', 'base/proc.c', 'base/settings.c')
runtime_sources = base_sources + files(
  'base/counters.c',
  'job/identity.c',
  'job/job.c',
  'job/limits.c',
  'job/locality.c',
  'job/status.c',
  'message/channel.c',
  'message/control.c',
  'message/demand.c',
  'message/match.c',
  'message/memory.c',
  'message/peer.c',
  'message/progress.c',
  'message/retract.c',
  'transport/paths.c',
  'transport/self.c',
  'transport/stream.c',
  'transport/shm/board.c',
  'transport/shm/chunks.c',
  'transport/shm/handover.c',
  'transport/shm/heap.c',
  'transport/shm/segment.c',
  'transport/shm/shm.c',
)
subdir('transport/tcp')
subdir('transport/rdma')
