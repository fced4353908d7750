! Each kind of argument that a binding converts.
module arguments
  use common
  implicit none
contains
  subroutine test_arguments()
    call special_arguments()
    call indices_count_from_one()
    call long_arrays_of_handles()
    call ignored_arrays_are_not_read()
    call topologies()
    call strings()
    call arguments_of_spawn()
    call handles_pass_through_c()
    call memory()
    call files()
    call windows()
  end subroutine

  subroutine special_arguments()
    integer, volatile :: value, received
    integer(ak) :: address(1)
    integer :: seen
    HANDLE(MPI_Datatype) :: absolute
    HANDLE(MPI_Request) :: requests(2)

    value = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, world, e)
    CHECK(value == ranks * (ranks + 1) / 2)

    call MPI_Get_address(value, address(1), e)
    CHECK(MPI_Aint_diff(MPI_Aint_add(address(1), big), address(1)) == big)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    value = 100 + rank
    call MPI_Sendrecv(MPI_BOTTOM, 1, absolute, right, 7, received, 1, MPI_INTEGER, left, 7, world, MPI_STATUS_IGNORE, e)
    CHECK(received == 100 + left)
    call MPI_Irecv(MPI_BOTTOM, 1, absolute, left, 7, world, requests(1), e)
    call MPI_Isend(received, 1, MPI_INTEGER, right, 7, world, requests(2), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call MPI_F_sync_reg(value)
    CHECK(value == 100 + modulo(rank - 2, ranks) .and. all(requests == MPI_REQUEST_NULL))
    CHECK(FIELD(MPI_STATUS_IGNORE, MPI_TAG) == 0 .and. FIELD_AT(MPI_STATUSES_IGNORE, 1, MPI_TAG) == 0)
    call count_ignored_in_c(MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE, seen)
    CHECK(seen == 2)
    call MPI_Type_free(absolute, e)
    CHECK(absolute == MPI_DATATYPE_NULL)
  end subroutine

  subroutine indices_count_from_one()
    HANDLE(MPI_Request) :: requests(3)
    STATUS(status)
    STATUSES(statuses, 3)
    integer, volatile :: received
    integer :: index, count, indices(3)
    logical :: flag

    requests = MPI_REQUEST_NULL
    call MPI_Waitany(3, requests, index, status, e)
    CHECK(index == MPI_UNDEFINED)
    call MPI_Testany(3, requests, index, flag, status, e)
    CHECK(index == MPI_UNDEFINED .and. flag)
    call MPI_Waitsome(3, requests, count, indices, statuses, e)
    CHECK(count == MPI_UNDEFINED)

    call MPI_Recv_init(received, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, requests(3), e)
    call MPI_Start(requests(3), e)
    call MPI_Testany(3, requests, index, flag, status, e)
    CHECK(index == MPI_UNDEFINED .and. .not. flag)
    call send_to_self(11)
    call MPI_Waitany(3, requests, index, status, e)
    CHECK(index == 3 .and. FIELD(status, MPI_TAG) == 11 .and. FIELD(status, MPI_SOURCE) == 0)
    call MPI_Get_count(status, MPI_BYTE, count, e)
    CHECK(count == 4 .and. requests(3) /= MPI_REQUEST_NULL)

    call MPI_Startall(1, requests(3:3), e)
    call send_to_self(12)
    flag = .false.
    do while (.not. flag)
      call MPI_Request_get_status_any(3, requests, index, flag, status, e)
    end do
    call MPI_Request_get_status_some(3, requests, count, indices, statuses, e)
    CHECK(index == 3 .and. count == 1 .and. indices(1) == 3)
    call MPI_Testsome(3, requests, count, indices, statuses, e)
    CHECK(count == 1 .and. indices(1) == 3 .and. FIELD_AT(statuses, 1, MPI_TAG) == 12)
    call MPI_Request_free(requests(3), e)
    CHECK(requests(3) == MPI_REQUEST_NULL)
  end subroutine

  subroutine send_to_self(tag)
    integer, intent(in) :: tag
    call MPI_Send(tag, 1, MPI_INTEGER, 0, tag, MPI_COMM_SELF, e)
  end subroutine

  ! They are too long for the room that a call has on its stack.
  subroutine long_arrays_of_handles()
    integer, parameter :: n = 300
    HANDLE(MPI_Request) :: requests(n)
    HANDLE(MPI_Datatype) :: types(n), listed(n), both
    STATUSES(statuses, n)
    integer, volatile :: received(n)
    integer :: i, integers(n + 1)
    integer(ak) :: addresses(n)

    do i = 1, n
      call MPI_Irecv(received(i), 1, MPI_INTEGER, 0, i, MPI_COMM_SELF, requests(i), e)
      call send_to_self(i)
    end do
    call MPI_Waitall(n, requests, statuses, e)
    CHECK(all(received == [(i, i = 1, n)]) .and. all(requests == MPI_REQUEST_NULL))
    CHECK(FIELD_AT(statuses, n, MPI_TAG) == n)

    types(1::2) = MPI_INTEGER
    types(2::2) = MPI_REAL
    call MPI_Type_create_struct(n, [(1, i = 1, n)], [(4_ak * i, i = 1, n)], types, both, e)
    call MPI_Type_get_contents(both, n + 1, n, n, integers, addresses, listed, e)
    CHECK(all(listed == types) .and. addresses(n) == 4 * n)
    call MPI_Type_free(both, e)
  end subroutine

  subroutine ignored_arrays_are_not_read()
    HANDLE(MPI_Datatype) :: types(ranks)
    HANDLE(MPI_Datatype), pointer :: no_types(:)
    HANDLE(MPI_Request) :: request
    integer, volatile :: values(ranks)
    integer :: ones(ranks), places(ranks), i, round
    type(c_ptr) :: page

    call unreadable_page(page)
    call c_f_pointer(page, no_types, [ranks])
    types = MPI_INTEGER
    ones = 1
    places = [(4 * i, i = 0, ranks - 1)]
    call MPI_Alltoallw_init(MPI_IN_PLACE, ones, places, no_types, values, ones, places, types, world, MPI_INFO_NULL, request, e)
    do round = 1, 2
      call long_arrays_of_handles() ! overwrites the converted array
      values = [(round * 100 + 10 * rank + i, i = 0, ranks - 1)]
      call MPI_Start(request, e)
      call MPI_Wait(request, MPI_STATUS_IGNORE, e)
      CHECK(all(values == [(round * 100 + 10 * i + rank, i = 0, ranks - 1)]))
    end do
    call MPI_Request_free(request, e)
  end subroutine

  subroutine topologies()
    HANDLE(MPI_Comm) :: grid, graph
    HANDLE(MPI_Datatype) :: types(4)
    logical :: periods(2), weighted
    integer :: dims(2), coords(2), ins, outs, sources(1), targets(1), received(4)

    call MPI_Cart_create(world, 2, [ranks, 1], [.true., .false.], .false., grid, e)
    call MPI_Cart_get(grid, 2, dims, periods, coords, e)
    CHECK(all(transfer(periods, dims) == transfer([.true., .false.], dims)) .and. coords(1) == rank)
    types = MPI_INTEGER
    received = -1
    call MPI_Neighbor_alltoallw([rank], [1, 1, 1, 1], [0_ak, 0_ak, 0_ak, 0_ak], types, received, [1, 1, 1, 1], [0_ak, 4_ak, 8_ak, 12_ak], types, grid, e)
    CHECK(all(received == [left, right, -1, -1]))
    call MPI_Comm_free(grid, e)

    call MPI_Dist_graph_create_adjacent(world, 1, [left], MPI_UNWEIGHTED, 1, [right], MPI_UNWEIGHTED, MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, e)
    call MPI_Dist_graph_neighbors(graph, 1, sources, MPI_UNWEIGHTED, 1, targets, MPI_UNWEIGHTED, e)
    CHECK(.not. weighted .and. sources(1) == left .and. targets(1) == right)
    call MPI_Comm_free(graph, e)
    call MPI_Dist_graph_create_adjacent(world, 0, sources, MPI_WEIGHTS_EMPTY, 0, targets, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, ins, outs, weighted, e)
    CHECK(weighted .and. ins == 0)
    call MPI_Comm_free(graph, e)
  end subroutine

  subroutine strings()
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_OBJECT_NAME) :: name
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
    character(12) :: text, value
    integer :: length
    logical :: flag

    text = ' two words!!'
    call MPI_Comm_set_name(MPI_COMM_SELF, text(1:10), e)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    CHECK(name == ' two words' .and. length == 10)
    call MPI_Comm_set_name(MPI_COMM_SELF, repeat('n', len(name)) // '   ', e)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length, e)
    CHECK(name == repeat('n', len(name)) .and. length == len(name))
    call MPI_Get_library_version(version, length, e)
    CHECK(length == len_trim(version) .and. index(version, 'rcoll') > 0)

    call MPI_Info_create(info, e)
    call MPI_Info_set(info, '  key  ', ' a value ', e)
    call MPI_Info_get_nthkey(info, 0, value, e)
    CHECK(value == 'key')
    call MPI_Info_get(info, 'key', 3, value, flag, e)
    CHECK(flag .and. value == 'a v')
    call MPI_Info_get(info, 'other', 3, value, flag, e)
    CHECK(.not. flag .and. value == 'a v')
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, flag, e)
    CHECK(flag .and. length == 7 .and. value == 'a v')
    call MPI_Info_get_string(info, 'key', length, value, flag, e)
    CHECK(length == 7 .and. value == 'a value')
    call MPI_Info_get_string(info, 'key', length, text(1:4), flag, e)
    CHECK(text == 'a va words!!')
    call MPI_Info_free(info, e)
  end subroutine

  ! The C side replaces these two calls, to see what they get.
  subroutine arguments_of_spawn()
    HANDLE(MPI_Comm) :: children
    HANDLE(MPI_Info) :: infos(2)
    character(4) :: lists(2, 3)
    integer :: codes(2)

    call MPI_Comm_spawn(' a ', ['b c ', ' d  ', '    '], 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, children, codes, e)
    call expect_spawned('a,b c,d; codes')
    call MPI_Comm_spawn('a', MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, children, MPI_ERRCODES_IGNORE, e)
    call expect_spawned('a;')
    infos = MPI_INFO_NULL
    lists(1, :) = ['x', 'y', ' ']
    lists(2, :) = ['z', ' ', ' ']
    call MPI_Comm_spawn_multiple(2, ['a ', 'bb'], lists, [1, 1], infos, 0, MPI_COMM_SELF, children, codes, e)
    call expect_spawned('a,x,y;bb,z; codes')
    call MPI_Comm_spawn_multiple(2, ['a ', 'bb'], MPI_ARGVS_NULL, [1, 1], infos, 0, MPI_COMM_SELF, children, MPI_ERRCODES_IGNORE, e)
    call expect_spawned('a;bb;')
  end subroutine

  subroutine handles_pass_through_c()
    HANDLE(MPI_Comm) :: copy
    HANDLE(MPI_Request) :: request
    STATUS(status)
    integer, volatile :: received

    call MPI_Comm_dup(world, copy, e)
    call irecv_in_c(received, left, VALUE_OF(copy), VALUE_OF(request))
    call MPI_Send(rank, 1, MPI_INTEGER, right, 5, copy, e)
    call MPI_Wait(request, status, e)
    CHECK(received == left)
    call check_status_in_c(status, left, 5)
    call MPI_Comm_free(copy, e)
    CHECK(copy == MPI_COMM_NULL)
  end subroutine

  subroutine memory()
    type(c_ptr) :: address
    integer, pointer :: buffer(:)
    integer :: bytes, received

    call MPI_Alloc_mem(4000_ak, MPI_INFO_NULL, address, e)
    call c_f_pointer(address, buffer, [1000])
    call MPI_Buffer_attach(buffer, 4000, e)
#ifdef BINDING_f08
    address = c_null_ptr
    call MPI_Buffer_detach(address, bytes, e)
    CHECK(bytes == 4000 .and. c_associated(address, c_loc(buffer)))
#else
    buffer = 9
    call MPI_Buffer_detach(buffer, bytes, e)
    CHECK(bytes == 4000 .and. all(buffer == 9))
#endif
    call MPI_Free_mem(buffer, e)

    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
    call MPI_Bsend(rank, 1, MPI_INTEGER, right, 0, world, e)
    call MPI_Recv(received, 1, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE, e)
    CHECK(received == left)
    call MPI_Buffer_detach(address, bytes, e)
  end subroutine

  subroutine files()
    HANDLE(MPI_File) :: file
    integer(MPI_OFFSET_KIND) :: start
    HANDLE(MPI_Datatype) :: unit, tile
    character(MPI_MAX_DATAREP_STRING) :: representation
    integer :: values(ranks), i

    call MPI_File_open(world, 'numbers   ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file, e)
    CHECK(e == MPI_SUCCESS)
    call MPI_File_set_view(file, 8_MPI_OFFSET_KIND, MPI_INTEGER, MPI_INTEGER, 'native ', MPI_INFO_NULL, e)
    call MPI_File_get_view(file, start, unit, tile, representation, e)
    CHECK(start == 8 .and. unit == MPI_INTEGER .and. representation == 'native')
    call MPI_File_write_at_all(file, int(rank, MPI_OFFSET_KIND), rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_sync(file, e)
    call MPI_Barrier(world, e)
    call MPI_File_read_all(file, values, ranks, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    CHECK(all(values == [(i, i = 0, ranks - 1)]))
    call MPI_File_close(file, e)
    CHECK(file == MPI_FILE_NULL)
  end subroutine

  subroutine windows()
    HANDLE(MPI_Win) :: window
    type(c_ptr) :: address
    integer, pointer, volatile :: cells(:)
    integer(ak) :: base, bytes, unit, flavor
    logical :: flag

    call MPI_Win_allocate(8_ak, 4, MPI_INFO_NULL, world, address, window, e)
    call c_f_pointer(address, cells, [2])
    call MPI_Win_get_attr(window, MPI_WIN_BASE, base, flag, e)
    call MPI_Win_get_attr(window, MPI_WIN_SIZE, bytes, flag, e)
    call MPI_Win_get_attr(window, MPI_WIN_DISP_UNIT, unit, flag, e)
    call MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, flavor, flag, e)
    CHECK(base == transfer(address, base) .and. bytes == 8 .and. unit == 4 .and. flavor == MPI_WIN_FLAVOR_ALLOCATE)
    call MPI_Win_fence(0, window, e)
    call MPI_Put(rank, 1, MPI_INTEGER, right, 1_ak, 1, MPI_INTEGER, window, e)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, window, e)
    CHECK(cells(2) == left)
    call MPI_Win_free(window, e)
  end subroutine
end module
