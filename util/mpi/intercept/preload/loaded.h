/* The process's libraries, as seen from the preloaded one that has this code. */
#ifndef PRELOAD_LOADED_H
#define PRELOAD_LOADED_H

#include <link.h>
#include <stdbool.h>

/* Only an MPI library has it.  Some tools define PMPI_ names too, but have no use for this one. */
#define LIBRARY_MARK "PMPI_Initialized"

/* The loaded file that holds the address, or NULL. */
struct link_map *object_of(const void *address);
/* Its path, or "". */
const char *file_of(const void *address);
bool is_named(const char *file, const char *pattern);
/* The path of a loaded library whose file has a name like this, or NULL. */
const char *loaded_library(const char *pattern);
/* A handle for dlsym that has the next definition of the name, or NULL. */
void *scope_with(const char *name);
/* What is loaded later lies beside this library, wherever that has been put. */
const char *own_folder(void);

#endif
