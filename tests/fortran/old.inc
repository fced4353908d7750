! What only mpif.h and the mpi module have: MPI-1's attributes, and the calls that MPI-3 removed.
module only_here
  use callbacks
  implicit none
  integer :: barriers = 0
contains
  subroutine test_only_here()
    call narrow_attributes()
    call removed_calls()
    barriers = 0
    call MPI_Barrier(world, e)
    CHECK(barriers == 1)
#ifdef BINDING_module
    call MPI_Sizeof([1._8, 2._8], barriers, e)
    CHECK(barriers == 8)
#endif
  end subroutine

  subroutine negate(comm, key, state, value, copy, flag, code)
    integer :: comm, key, state, value, copy, code
    logical :: flag
    CHECK(comm == world .and. key /= MPI_KEYVAL_INVALID .and. state == 6)
    copy = -value
    flag = .true.
    code = MPI_SUCCESS
  end subroutine

  subroutine narrow_attributes()
    integer :: key, copy, narrow(2)
    integer(ak) :: wide
    logical :: flag

    call MPI_Keyval_create(negate, MPI_NULL_DELETE_FN, key, 6, e)
    call MPI_Attr_put(world, key, 7, e)
    call MPI_Comm_dup(world, copy, e)
    call check_narrow_attribute_in_c(copy, key, -7)
    call MPI_Comm_get_attr(copy, key, wide, flag, e)
    CHECK(wide == -7)
    call MPI_Comm_set_attr(copy, key, big, e)
    narrow = 1
    call MPI_Attr_get(copy, key, narrow(1), flag, e)
    CHECK(all(narrow == [5, 1]))
    call MPI_Attr_get(world, MPI_HOST, narrow(1), flag, e)
    CHECK(all(narrow == [MPI_PROC_NULL, 1]))
    call MPI_Attr_delete(world, key, e)
    call MPI_Keyval_free(key, e)
    call MPI_Comm_free(copy, e)
  end subroutine

  subroutine removed_calls()
    integer :: values(6), received(6), first, third, padded, lower, upper, extent, handler, got

    values = [1, 2, 3, 4, 5, 6]
    call MPI_Address(values(1), first, e)
    call MPI_Address(values(3), third, e)
    call MPI_Type_struct(3, [1, 1, 1], [-4, 0, third - first - 4], [MPI_LB, MPI_INTEGER, MPI_UB], padded, e)
    call MPI_Type_commit(padded, e)
    call MPI_Type_lb(padded, lower, e)
    call MPI_Type_ub(padded, upper, e)
    call MPI_Type_extent(padded, extent, e)
    CHECK(lower == -4 .and. upper == 4 .and. extent == 8)
    call MPI_Sendrecv(values, 3, padded, 0, 0, received, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
    CHECK(all(received(1:3) == [1, 3, 5]))
    call MPI_Type_free(padded, e)

    call MPI_Errhandler_create(note_error, handler, e)
    call MPI_Errhandler_set(world, handler, e)
    call MPI_Errhandler_get(world, got, e)
    call MPI_Comm_call_errhandler(world, MPI_ERR_OP, e)
    CHECK(got == handler .and. failed_code == MPI_ERR_OP)
    call MPI_Errhandler_set(world, MPI_ERRORS_ARE_FATAL, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Errhandler_free(got, e)
  end subroutine
end module

! As a profiler would.
subroutine MPI_Barrier(comm, code)
  use only_here, only: barriers
  integer :: comm, code
  barriers = barriers + 1
  call PMPI_Barrier(comm, code)
end subroutine
