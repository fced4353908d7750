! What only mpi_f08 has: array sections, large counts, keywords and optional error codes.
module only_here
  use callbacks
  implicit none
  integer, parameter :: ck = MPI_COUNT_KIND
  integer :: barriers = 0
contains
  subroutine test_only_here()
    CHECK(MPI_SUBARRAYS_SUPPORTED)
    call every_count_of_a_section()
    call items_that_span_gaps()
    call arrays_of_every_sort()
    call sections_in_collectives()
    call ignored_buffers_need_no_memory()
    call sections_in_windows()
    call refused_sections()
    call large_counts()
    call conveniences()
  end subroutine

  subroutine number(array, first)
    integer, intent(out) :: array(7, 4, 3)
    integer, intent(in) :: first
    integer :: i
    array = reshape([(first + i, i = 1, size(array))], shape(array))
  end subroutine

  ! The two sides have different shapes, one runs backwards, and most counts stop partway.
  subroutine every_count_of_a_section()
    integer, asynchronous :: sent(7, 4, 3), received(7, 4, 3)
    integer :: expected(7, 4, 3), theirs(7, 4, 3), flat(24), wanted(24), count, arrived
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: statuses(2)

    call number(sent, 1000 * rank)
    call number(theirs, 1000 * left)
    flat = reshape(theirs(7:1:-2, 2:4, ::2), [24])
    do count = 0, 24
      received = -1
      call MPI_Irecv(received(2:5, ::3, :), 24, MPI_INTEGER, left, 0, world, requests(1))
      call MPI_Isend(sent(7:1:-2, 2:4, ::2), count, MPI_INTEGER, right, 0, world, requests(2))
      call MPI_Waitall(2, requests, statuses)
      call MPI_Get_count(statuses(1), MPI_INTEGER, arrived)
      wanted = -1
      wanted(:count) = flat(:count)
      expected = -1
      expected(2:5, ::3, :) = reshape(wanted, [4, 2, 3])
      CHECK(arrived == count .and. all(received == expected))
    end do
  end subroutine

  subroutine arrays_of_every_sort()
    type particle
      integer :: id, charge
    end type
    type(particle), asynchronous :: particles(3)
    integer :: table(2, 3)
    type(MPI_Request) :: request

    table = reshape([1, 2, 3, 4, 5, 6], [2, 3])
    particles = particle(0, 0)
    call MPI_Irecv(particles(::2), 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call send_assumed_shape(table(2, :))
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    CHECK(all(particles%id == [2, 0, 6]) .and. all(particles%charge == [4, 0, 0]))
    call MPI_Irecv(particles(3:2:-1), 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call send_assumed_size(table)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    CHECK(all(particles%id == [2, 3, 1]) .and. all(particles%charge == [4, 0, 2]))
  end subroutine

  subroutine send_assumed_shape(values)
    integer, intent(in) :: values(:)
    call MPI_Send(values, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
  end subroutine

  subroutine send_assumed_size(values)
    integer, intent(in) :: values(2, *)
    call MPI_Send(values, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
  end subroutine

  subroutine items_that_span_gaps()
    integer, asynchronous :: sent(8), received(8)
    type(MPI_Request) :: requests(2)
    integer :: i, round

    call MPI_Recv_init(received(2::2), 1, MPI_2INTEGER, left, 0, world, requests(1))
    call MPI_Send_init(sent(::2), 1, MPI_2INTEGER, right, 0, world, requests(2))
    do round = 1, 2
      sent = [(round * i, i = 1, 8)]
      received = 0
      call MPI_Startall(2, requests)
      received(8) = 9 ! is in the section, but not in the message
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      CHECK(all(received == [0, round, 0, 3 * round, 0, 0, 0, 9]))
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))

    received = 0
    call MPI_Isendrecv(sent(::2), 2, MPI_2INTEGER, right, 0, received(2::2), 2, MPI_2INTEGER, left, 0, world, requests(1))
    call MPI_Irecv(received(::2), 2, MPI_2INTEGER, MPI_PROC_NULL, 0, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(received == [0, 2, 0, 6, 0, 10, 0, 14]))
  end subroutine

  subroutine sections_in_collectives()
    integer, asynchronous :: table(3, 4), gathered(2, ranks)
    type(MPI_Request) :: request
    type(MPI_Datatype) :: spaced
    integer :: i, round

    gathered = -1
    call MPI_Iallgather(rank, 1, MPI_INTEGER, gathered(2, :), 1, MPI_INTEGER, world, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    CHECK(all(gathered(1, :) == -1) .and. all(gathered(2, :) == [(i, i = 0, ranks - 1)]))

    table = 1
    call MPI_Allreduce(MPI_IN_PLACE, table(3, :), 3, MPI_INTEGER, MPI_SUM, world)
    CHECK(all(table(:2, :) == 1) .and. all(table(3, :) == [ranks, ranks, ranks, 1]))

    ! With this datatype the library makes a copy of its own, of the binding's copy.
    call MPI_Type_create_resized(MPI_INTEGER, 0_ak, 8_ak, spaced)
    call MPI_Type_commit(spaced)
    call MPI_Allreduce_init(table(1, :), table(2, :), 2, spaced, MPI_SUM, world, MPI_INFO_NULL, request)
    do round = 1, 2
      table = 0
      table(1, :) = round * [1, 2, 3, 4]
      call MPI_Start(request)
      call MPI_Wait(request, MPI_STATUS_IGNORE)
      CHECK(all(table(2, :) == round * ranks * [1, 0, 3, 0]))
    end do
    call MPI_Request_free(request)
    call MPI_Type_free(spaced)
  end subroutine

  ! Programs often allocate such a buffer only at the root. Elsewhere its bounds are stale, or were never set.
  subroutine ignored_buffers_need_no_memory()
    integer, target :: table(2, ranks)
    integer, pointer :: row(:)
    integer :: i, own

    row => table(2, :)
    if (rank /= 0) nullify(row)
    call MPI_Gather(rank, 1, MPI_INTEGER, row, 1, MPI_INTEGER, 0, world)
    if (rank == 0) then
      CHECK(all(row == [(i, i = 0, ranks - 1)]))
    end if
    call MPI_Scatter(row, 1, MPI_INTEGER, own, 1, MPI_INTEGER, 0, world)
    CHECK(own == rank)
  end subroutine

  subroutine sections_in_windows()
    integer, asynchronous :: exposed(3), fetched(2, 3)
    type(MPI_Win) :: window

    exposed = [1, 2, 3] + 10 * rank
    fetched = 0
    call MPI_Win_create(exposed, 12_ak, 4, MPI_INFO_NULL, world, window)
    call MPI_Win_fence(0, window)
    call MPI_Get(fetched(2, :), 3, MPI_INTEGER, right, 0_ak, 3, MPI_INTEGER, window)
    call MPI_Win_fence(0, window)
    CHECK(all(fetched(1, :) == 0) .and. all(fetched(2, :) == [1, 2, 3] + 10 * right))
    ! With MPI_NO_OP, the first three arguments may be anything.
    call MPI_Get_accumulate(fetched(2, :), 9, MPI_Datatype(0), fetched(1, :), 3, MPI_INTEGER, left, 0_ak, 3, MPI_INTEGER, MPI_NO_OP, window)
    call MPI_Win_fence(0, window)
    CHECK(all(fetched(1, :) == [1, 2, 3] + 10 * left))
    call MPI_Win_free(window)
  end subroutine

  subroutine refused_sections()
    integer, asynchronous :: values(8)
    integer :: code
    type(MPI_Request) :: request

    values = 0
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN)
    call MPI_Send(values(::2), 5, MPI_INTEGER, right, 0, world, code)
    CHECK(code /= MPI_SUCCESS)
    call MPI_Psend_init(values(::2), 2, 2_ck, MPI_INTEGER, right, 0, world, MPI_INFO_NULL, request, code)
    CHECK(code /= MPI_SUCCESS)
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL)
  end subroutine

  subroutine subtract(in, inout, length, datatype)
    type(c_ptr), value :: in, inout
    integer(ck) :: length
    type(MPI_Datatype) :: datatype
    integer, pointer :: a(:), b(:)
    CHECK(datatype == MPI_INTEGER)
    call c_f_pointer(in, a, [length])
    call c_f_pointer(inout, b, [length])
    b = a - b
  end subroutine

  subroutine large_counts()
    procedure(MPI_User_function_c), pointer :: function
    type(MPI_Datatype) :: huge_type
    type(MPI_Op) :: op
    integer(ck) :: bytes
    integer :: small, values(4), gathered(ranks), i

    call MPI_Type_contiguous(int(big, ck), MPI_REAL, huge_type)
    call MPI_Type_size(huge_type, bytes)
    call MPI_Type_size(huge_type, small)
    CHECK(bytes == 4 * big .and. small == MPI_UNDEFINED)
    call MPI_Type_free(huge_type)

    call MPI_Allgatherv(rank, 1_ck, MPI_INTEGER, gathered, [(1_ck, i = 1, ranks)], [(int(ranks - i, ak), i = 1, ranks)], MPI_INTEGER, world)
    CHECK(all(gathered == [(ranks - i, i = 1, ranks)]))

    function => subtract
    call MPI_Op_create_c(function, .false., op)
    values = [1, 2, 3, 4]
    call MPI_Reduce_local([10, 20], values(::2), 2_ck, MPI_INTEGER, op)
    CHECK(all(values == [9, 2, 17, 4]))
    call MPI_Op_free(op)
  end subroutine

  subroutine conveniences()
    type(MPI_Status) :: status, again
    integer :: integers(MPI_STATUS_SIZE), bytes, size
    complex(16) :: wide(2, 2)
    character(5) :: words(4)

    call MPI_Comm_size(size=size, comm=world)
    CHECK(size == ranks .and. MPI_Wtime() <= PMPI_Wtime() + 1000)
    call MPI_Sizeof(wide, bytes)
    CHECK(bytes == 32)

    words = ['one  ', 'two  ', 'three', 'four ']
    call MPI_Sendrecv(words(::2), 10, MPI_CHARACTER, 0, 3, words(2::2), 10, MPI_CHARACTER, 0, 3, MPI_COMM_SELF, status)
    CHECK(words(2) == 'one' .and. words(4) == 'three')
    call MPI_Status_f082f(status, integers)
    call MPI_Status_f2f08(integers, again)
    call MPI_Get_count(again, MPI_CHARACTER, size)
    CHECK(integers(MPI_TAG) == 3 .and. size == 10)

    barriers = 0
    call MPI_Barrier(world)
    CHECK(barriers == 1)
  end subroutine
end module

! As a profiler would.
subroutine MPI_Barrier_f08(comm, code)
  use only_here, only: barriers, MPI_Comm, PMPI_Barrier
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: code
  barriers = barriers + 1
  call PMPI_Barrier(comm, code)
end subroutine
