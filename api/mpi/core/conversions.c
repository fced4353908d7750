/* Handles as integers, for bindings to other languages. A predefined handle is its own number. */
#include "api/mpi/core/object.h"

static int to_int(void *handle)
{
    return is_predefined(handle) ? (int)(intptr_t)handle : rcoll_mpi_object_number(handle);
}

static void *from_int(int number)
{
    if (number >= 0 && number < FIRST_OBJECT)
        return (void *)(intptr_t)number;
    return rcoll_mpi_object_numbered(number);
}

ENTRY(MPI_Comm_toint, MPI_Comm comm)
{
    return to_int(comm);
}

ENTRY_RETURNING(MPI_Comm, MPI_Comm_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Errhandler_toint, MPI_Errhandler errhandler)
{
    return to_int(errhandler);
}

ENTRY_RETURNING(MPI_Errhandler, MPI_Errhandler_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_File_toint, MPI_File file)
{
    return to_int(file);
}

ENTRY_RETURNING(MPI_File, MPI_File_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Group_toint, MPI_Group group)
{
    return to_int(group);
}

ENTRY_RETURNING(MPI_Group, MPI_Group_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Info_toint, MPI_Info info)
{
    return to_int(info);
}

ENTRY_RETURNING(MPI_Info, MPI_Info_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Message_toint, MPI_Message message)
{
    return to_int(message);
}

ENTRY_RETURNING(MPI_Message, MPI_Message_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Op_toint, MPI_Op op)
{
    return to_int(op);
}

ENTRY_RETURNING(MPI_Op, MPI_Op_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Request_toint, MPI_Request request)
{
    return to_int(request);
}

ENTRY_RETURNING(MPI_Request, MPI_Request_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Session_toint, MPI_Session session)
{
    return to_int(session);
}

ENTRY_RETURNING(MPI_Session, MPI_Session_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Type_toint, MPI_Datatype datatype)
{
    return to_int(datatype);
}

ENTRY_RETURNING(MPI_Datatype, MPI_Type_fromint, int number)
{
    return from_int(number);
}

ENTRY(MPI_Win_toint, MPI_Win win)
{
    return to_int(win);
}

ENTRY_RETURNING(MPI_Win, MPI_Win_fromint, int number)
{
    return from_int(number);
}
