/* Data representations: how large basic types are in a file, and the conversion of data to and from it. */
#pragma once

#include "api/mpi/datatype/data.h"

struct datarep;

bool rcoll_mpi_datarep_find(const char *name, const struct datarep **datarep);
const char *rcoll_mpi_datarep_name(const struct datarep *datarep);
/* The type as it lies in a file. The caller gets a reference. NULL on failure. */
struct datatype *rcoll_mpi_datarep_type(const struct datarep *datarep, struct datatype *type);

/* Data as the file has it. */
struct converted {
    char *packed; /* NULL if the data needs no conversion */
    size_t bytes;
    struct datatype *type; /* the data's type, as it lies in the file */
};

/* Makes room for the data, and converts it if it is to be written. */
bool rcoll_mpi_conversion_begin(const struct datarep *datarep, const struct data *data, bool writing,
                                struct converted *converted);
/* Converts the whole basic elements among the *bytes that were read, and gives their length in memory. */
bool rcoll_mpi_conversion_finish_read(const struct datarep *datarep, const struct data *data,
                                      const struct converted *converted, size_t *bytes);
void rcoll_mpi_conversion_free(struct converted *converted);
