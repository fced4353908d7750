! The smallest MPI program in Fortran. Build it with mpifort.
program hello
  use mpi_f08
  implicit none
  integer :: rank, ranks, total

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  print '(3(a, i0))', 'rank ', rank, ' of ', ranks, ': the ranks add up to ', total
  call MPI_Finalize()
end program
