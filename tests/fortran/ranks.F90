! The rank program of the Fortran tests, which is compiled for each binding and each ABI.
! Its argument names the language that initialises MPI. Errors are fatal unless a case says otherwise.
#include "binding.inc"

#ifdef BINDING_header
module header
  implicit none
  include 'mpif.h'
end module
#endif

module common
  USE_MPI
  use, intrinsic :: iso_c_binding
  implicit none
  integer, parameter :: ak = MPI_ADDRESS_KIND
  integer(ak), parameter :: big = 2_ak**40 + 5
  HANDLE(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  integer :: rank, ranks, left, right, e
contains
  subroutine check(condition, file, line)
    logical, intent(in) :: condition
    character(*), intent(in) :: file
    integer, intent(in) :: line
    if (condition) return
    print '(2a, i0, a, i0)', file, ':', line, ': failed on rank ', rank
    call MPI_Abort(world, 1, e)
  end subroutine
end module

#include "arguments.inc"
#include "callbacks.inc"
#include "operators.inc"
#ifdef BINDING_f08
#include "modern.inc"
#else
#include "old.inc"
#endif

program ranks_program
  use arguments
  use callbacks
  use operators
  use only_here
  implicit none
  character(8) :: language
  logical :: flag
  integer :: provided

  call MPI_Initialized(flag, e)
  CHECK(.not. flag)
  call get_command_argument(1, language)
  if (language == 'c') then
    call init_in_c()
  else
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
    CHECK(e == MPI_SUCCESS .and. provided == MPI_THREAD_FUNNELED)
  end if
  call MPI_Comm_rank(world, rank, e)
  call MPI_Comm_size(world, ranks, e)
  left = modulo(rank - 1, ranks)
  right = modulo(rank + 1, ranks)

  call test_arguments()
  call test_callbacks()
  call test_operators()
  call test_only_here()
  call test_recovery()

  call MPI_Finalize(e)
  call MPI_Finalized(flag, e)
  CHECK(flag)
  if (rank == 0) print '(a)', 'passed'
contains
  subroutine test_recovery()
    HANDLE(MPI_Comm) :: copy, shrunk
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_Group) :: failed
    integer, asynchronous :: flags
    integer :: count
    call MPI_Comm_dup(world, copy, e)
    call MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN, e)
    if (rank == 0) call MPIX_Comm_revoke(copy, e)
    call MPI_Barrier(copy, e)
    CHECK(e == MPIX_ERR_REVOKED)
    call MPIX_Comm_is_revoked(copy, flag, e)
    CHECK(flag)
    flags = not(2**rank)
    call MPIX_Comm_iagree(copy, flags, requests(1), e)
    call MPIX_Comm_ishrink(copy, shrunk, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    CHECK(e == MPI_SUCCESS .and. flags == -2**ranks)
    call MPI_Comm_size(shrunk, count, e)
    CHECK(count == ranks)
    call MPIX_Comm_get_failed(shrunk, failed, e)
    CHECK(failed == MPI_GROUP_EMPTY)
    call MPI_Comm_free(copy, e)
    call MPI_Comm_free(shrunk, e)
  end subroutine
end program
