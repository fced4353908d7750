subdir('datatype')

# The launcher compiles these two lists too, to read the ranks' records and put them into words.
base_sources = files('base/clock.c', 'base/error.c', 'base/proc.c', 'base/room.c', 'base/settings.c')
status_sources = files('datatype/types.c', 'status/record.c', 'status/signature.c', 'status/text.c', 'status/snapshot.c')

runtime_sources = base_sources + status_sources + files(
  'base/counters.c',
  'datatype/kernel.c',
  'status/trace.c',
  'job/identity.c',
  'job/job.c',
  'job/leaks.c',
  'job/limits.c',
  'job/locality.c',
  'job/origin.c',
  'job/output.c',
  'job/stall.c',
  'job/ulimits.c',
  'memory/memory.c',
  'transport/paths.c',
  'transport/proof.c',
  'transport/self.c',
  'transport/stream.c',
  'transport/shm/board.c',
  'transport/shm/chunks.c',
  'transport/shm/cross_memory.c',
  'transport/shm/handover.c',
  'transport/shm/heap.c',
  'transport/shm/segment.c',
  'transport/shm/shm.c',
  'message/active.c',
  'message/cancel.c',
  'message/context.c',
  'message/demand.c',
  'message/match.c',
  'message/peer.c',
  'message/progress.c',
  'comm/comm.c',
  'request/request.c',
  'request/test_loop.c',
  'request/wait.c',
  'p2p/probe.c',
  'p2p/transfer.c',
  'rma/put.c',
  'rma/target.c',
  'rma/window.c',
  'watchdog/query.c',
  'watchdog/stack.c',
  'watchdog/watchdog.c',
)
subdir('transport/tcp')
subdir('transport/rdma')
