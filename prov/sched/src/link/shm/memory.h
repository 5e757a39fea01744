/* Memory shared by descriptor: it has no name, and goes when its last user does. */
#ifndef SCHED_MEMORY_H
#define SCHED_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed and writable, with its descriptor in *fd.  NULL, and -1 in *fd, on failure. */
void *sched_memory_create(size_t size, int *fd);

/* Allocates those bytes before their first use, when a shortage would be a SIGBUS. */
bool sched_memory_reserve(int fd, size_t from, size_t to);

/* A peer's memory.  NULL unless it can be mapped and can never shrink. */
void *sched_memory_map(int fd, size_t size);

/* Also takes NULL. */
void sched_memory_unmap(const void *memory, size_t size);

#endif
