! Procedures that MPI calls, and attributes, which C and Fortran share.
module callbacks
  use common
  implicit none
  HANDLE(MPI_Datatype) :: expected_type
  HANDLE(MPI_Comm) :: failed_comm
  integer :: failed_code
  integer(ak) :: deleted
contains
  subroutine test_callbacks()
    call user_operator()
    call error_handler()
    call attribute_callbacks()
    call attributes_in_both_languages()
    call predefined_attributes()
    call generalised_request()
  end subroutine

  ! It keeps its left operand's digits first, and so does not commute.
  subroutine append(in, inout, length, datatype)
    type(c_ptr), value :: in, inout
    integer :: length
    HANDLE(MPI_Datatype) :: datatype
    integer, pointer :: a(:, :), b(:, :)
    CHECK(datatype == expected_type)
    call c_f_pointer(in, a, [2, length])
    call c_f_pointer(inout, b, [2, length])
    b(1, :) = a(1, :) * b(2, :) + b(1, :)
    b(2, :) = a(2, :) * b(2, :)
  end subroutine

  subroutine user_operator()
    HANDLE(MPI_Op) :: op
    HANDLE(MPI_Request) :: request
    integer, volatile :: digits(2)
    logical :: commutes
    integer :: i

    call MPI_Type_contiguous(2, MPI_INTEGER, expected_type, e)
    call MPI_Type_commit(expected_type, e)
    call MPI_Op_create(append, .false., op, e)
    call MPI_Op_commutative(op, commutes, e)
    digits = [rank + 1, 10]
    call MPI_Iallreduce(MPI_IN_PLACE, digits, 1, expected_type, op, world, request, e)
    call MPI_Op_free(op, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(.not. commutes .and. digits(1) == sum([(i * 10**(ranks - i), i = 1, ranks)]))
    call MPI_Type_free(expected_type, e)
  end subroutine

  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    failed_comm = comm
    failed_code = code
  end subroutine

  subroutine error_handler()
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Errhandler) :: handler
    character(MPI_MAX_ERROR_STRING) :: message
    integer :: code, class, length

    call MPI_Comm_dup(world, copy, e)
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(copy, handler, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, copy, code)
    call MPI_Error_class(code, class, e)
    call MPI_Error_string(code, message, length, e)
    CHECK(class == MPI_ERR_RANK .and. failed_code == code .and. failed_comm == copy)
    CHECK(index(message, 'MPI_Send') == 1 .and. length == len_trim(message))
    call MPI_Comm_free(copy, e)
  end subroutine

  subroutine add_state(comm, key, state, value, copy, flag, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(ak) :: state, value, copy
    logical :: flag
    CHECK(comm == world .and. key /= MPI_KEYVAL_INVALID)
    copy = value + state
    flag = .true.
    code = MPI_SUCCESS
  end subroutine

  subroutine note_deletion(comm, key, value, state, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(ak) :: value, state
    CHECK(comm /= MPI_COMM_NULL .and. key /= MPI_KEYVAL_INVALID .and. state == big)
    deleted = value
    code = MPI_SUCCESS
  end subroutine

  subroutine attribute_callbacks()
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Datatype) :: twin
    integer :: key, kept, dropped
    integer(ak) :: value
    logical :: flag

    value = big
    call MPI_Comm_create_keyval(add_state, note_deletion, key, value, e)
    value = 0 ! The key has its own copy of the state.
    call MPI_Comm_set_attr(world, key, -3 * big, e)
    call MPI_Comm_dup(world, copy, e)
    call MPI_Comm_get_attr(copy, key, value, flag, e)
    CHECK(flag .and. value == -2 * big)
    call MPI_Comm_delete_attr(world, key, e)
    CHECK(deleted == -3 * big)
    call MPI_Comm_free_keyval(key, e)
    call MPI_Comm_free(copy, e)
    CHECK(deleted == -2 * big .and. key == MPI_KEYVAL_INVALID)

    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, kept, 0_ak, e)
    call MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, dropped, 0_ak, e)
    call MPI_Type_set_attr(MPI_REAL, kept, big, e)
    call MPI_Type_set_attr(MPI_REAL, dropped, big, e)
    call MPI_Type_dup(MPI_REAL, twin, e)
    call MPI_Type_get_attr(twin, kept, value, flag, e)
    CHECK(flag .and. value == big)
    call MPI_Type_get_attr(twin, dropped, value, flag, e)
    CHECK(.not. flag)
    call MPI_Type_free(twin, e)
  end subroutine

  subroutine attributes_in_both_languages()
    HANDLE(MPI_Comm) :: copy
    integer :: keys(2), i
    integer(ak) :: value, address
    logical :: flag

    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keys(1), 0_ak, e)
    call create_key_in_c(keys(2))
    do i = 1, 2
      ! C reads the address of Fortran's integer, and a copy outlives the original.
      call MPI_Comm_set_attr(world, keys(i), big, e)
      call MPI_Comm_dup(world, copy, e)
      call set_pointer_in_c(VALUE_OF(world), keys(i), address)
      call check_wide_attribute_in_c(VALUE_OF(copy), keys(i), big)
      call MPI_Comm_free(copy, e)
      ! Fortran reads C's pointer as an integer.
      call MPI_Comm_get_attr(world, keys(i), value, flag, e)
      CHECK(flag .and. value == address)
      call MPI_Comm_delete_attr(world, keys(i), e)
      call MPI_Comm_free_keyval(keys(i), e)
    end do
  end subroutine

  subroutine predefined_attributes()
    integer(ak) :: value
    logical :: flag

    value = -1
    call MPI_Comm_get_attr(world, MPI_TAG_UB, value, flag, e)
    CHECK(flag .and. value >= 32767 .and. value <= huge(0))
    value = 0
    call MPI_Comm_get_attr(world, MPI_HOST, value, flag, e)
    CHECK(flag .and. value == MPI_PROC_NULL)
    call MPI_Comm_get_attr(world, MPI_IO, value, flag, e)
    CHECK(flag .and. value == MPI_ANY_SOURCE)
  end subroutine

  subroutine query(state, status, code)
    integer(ak) :: state
    STATUS(status)
    integer :: code
    FIELD(status, MPI_TAG) = int(state)
    call MPI_Status_set_elements(status, MPI_REAL, 3, code)
    call MPI_Status_set_cancelled(status, .true., code)
  end subroutine

  subroutine release(state, code)
    integer(ak) :: state
    integer :: code
    state = 0
    code = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, code)
    integer(ak) :: state
    logical :: complete
    integer :: code
    if (.not. complete) state = state + 1
    code = MPI_SUCCESS
  end subroutine

  subroutine generalised_request()
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer(ak), volatile :: state
    integer :: count
    logical :: cancelled

    state = 40
    call MPI_Grequest_start(query, release, cancel, state, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_REAL, count, e)
    call MPI_Test_cancelled(status, cancelled, e)
    CHECK(FIELD(status, MPI_TAG) == 41 .and. count == 3 .and. cancelled .and. state == 0)
  end subroutine
end module
