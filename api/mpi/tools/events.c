/* The calls for events. rcoll has no events and no sources of them, so every index and handle is invalid. */
#include "api/mpi/tools/tools.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

ENTRY(MPI_T_source_get_num, int *num_sources)
{
    return rcoll_mpi_tools_count(rcoll_mpi_no_name, num_sources);
}

ENTRY(MPI_T_source_get_info, int source_index, char *name, int *name_len, char *desc, int *desc_len,
      MPI_T_source_order *ordering, MPI_Count *ticks_per_second, MPI_Count *max_ticks, MPI_Info *info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_source_get_timestamp, int source_index, MPI_Count *timestamp)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_event_get_num, int *num_events)
{
    return rcoll_mpi_tools_count(rcoll_mpi_no_name, num_events);
}

ENTRY(MPI_T_event_get_index, const char *name, int *event_index)
{
    return rcoll_mpi_tools_find(rcoll_mpi_no_name, name, event_index);
}

ENTRY(MPI_T_event_get_info, int event_index, char *name, int *name_len, int *verbosity,
      MPI_Datatype array_of_datatypes[], MPI_Aint array_of_displacements[], int *num_elements,
      MPI_T_enum *enumtype, MPI_Info *info, char *desc, int *desc_len, int *bind)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_event_handle_alloc, int event_index, void *obj_handle, MPI_Info info,
      MPI_T_event_registration *event_registration)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_INDEX);
}

ENTRY(MPI_T_event_handle_free, MPI_T_event_registration event_registration, void *user_data,
      MPI_T_event_free_cb_function *free_cb_function)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_handle_set_info, MPI_T_event_registration event_registration, MPI_Info info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_handle_get_info, MPI_T_event_registration event_registration, MPI_Info *info_used)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_register_callback, MPI_T_event_registration event_registration, MPI_T_cb_safety cb_safety,
      MPI_Info info, void *user_data, MPI_T_event_cb_function *event_cb_function)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_callback_set_info, MPI_T_event_registration event_registration, MPI_T_cb_safety cb_safety,
      MPI_Info info)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_callback_get_info, MPI_T_event_registration event_registration, MPI_T_cb_safety cb_safety,
      MPI_Info *info_used)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_set_dropped_handler, MPI_T_event_registration event_registration,
      MPI_T_event_dropped_cb_function *dropped_cb_function)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_read, MPI_T_event_instance event_instance, int element_index, void *buffer)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_copy, MPI_T_event_instance event_instance, void *buffer)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_get_source, MPI_T_event_instance event_instance, int *source_index)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}

ENTRY(MPI_T_event_get_timestamp, MPI_T_event_instance event_instance, MPI_Count *event_timestamp)
{
    return rcoll_mpi_tools_refuse(MPI_T_ERR_INVALID_HANDLE);
}
