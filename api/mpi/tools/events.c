/* The calls for events. rcoll has no events and no sources of them, so every index and handle is invalid. */
#include "api/mpi/tools/tools.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

ENTRY(MPI_T_source_get_num, int *count)
{
    return rcoll_mpi_tools_count(rcoll_mpi_no_name, count);
}

ENTRY(MPI_T_source_get_info, int index, char *name, int *name_length, char *description,
      int *description_length, MPI_T_source_order *ordering, MPI_Count *ticks_per_second,
      MPI_Count *max_ticks, MPI_Info *info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_source_get_timestamp, int index, MPI_Count *timestamp)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_event_get_num, int *count)
{
    return rcoll_mpi_tools_count(rcoll_mpi_no_name, count);
}

ENTRY(MPI_T_event_get_index, const char *name, int *index)
{
    return rcoll_mpi_tools_find(rcoll_mpi_no_name, name, index);
}

ENTRY(MPI_T_event_get_info, int index, char *name, int *name_length, int *verbosity, MPI_Datatype datatypes[],
      MPI_Aint displacements[], int *elements, MPI_T_enum *enumtype, MPI_Info *info, char *description,
      int *description_length, int *bind)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_event_handle_alloc, int index, void *object, MPI_Info info,
      MPI_T_event_registration *registration)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_event_handle_free, MPI_T_event_registration registration, void *state,
      MPI_T_event_free_cb_function *callback)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_handle_set_info, MPI_T_event_registration registration, MPI_Info info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_handle_get_info, MPI_T_event_registration registration, MPI_Info *info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_register_callback, MPI_T_event_registration registration, MPI_T_cb_safety safety,
      MPI_Info info, void *state, MPI_T_event_cb_function *callback)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_callback_set_info, MPI_T_event_registration registration, MPI_T_cb_safety safety,
      MPI_Info info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_callback_get_info, MPI_T_event_registration registration, MPI_T_cb_safety safety,
      MPI_Info *info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_set_dropped_handler, MPI_T_event_registration registration,
      MPI_T_event_dropped_cb_function *callback)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_read, MPI_T_event_instance event, int element, void *buffer)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_copy, MPI_T_event_instance event, void *buffer)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_get_source, MPI_T_event_instance event, int *source)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_get_timestamp, MPI_T_event_instance event, MPI_Count *timestamp)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}
