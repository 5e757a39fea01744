/*
 * What the preloaded library and a layer have to agree on.  They are installed together, so this
 * is no public interface.
 */
#ifndef LAYER_ATTACH_H
#define LAYER_ATTACH_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The call that has just started the MPI library. */
enum start_call {
	START_WORLD,
	START_SESSION,
	START_NOTHING, /* the layer is to pass every call on */
};

/* Starts the layer on the library that has this handle from dlopen. */
void fisched_mpi_attach(void *handle, enum start_call call);

/* Why the collectives of MPI_COMM_WORLD go to the library, or NULL. */
const char *fisched_mpi_declines(void);

static inline const char *variable_or(const char *variable, const char *otherwise)
{
	const char *value = getenv(variable);

	return value ? value : otherwise;
}

static inline bool is_listed(const char *list, const char *path)
{
	size_t length = strlen(path);

	for (const char *at = strstr(list, path); at; at = strstr(at + 1, path)) {
		if ((at == list || at[-1] == ':') && (!at[length] || at[length] == ':'))
			return true;
	}
	return false;
}

/* Adds to a list with colons, unless it is there already.  False without memory. */
static inline bool append_path(const char *variable, const char *path)
{
	const char *list = variable_or(variable, "");
	char *longer;
	bool is_set;

	if (is_listed(list, path))
		return true;
	if (asprintf(&longer, "%s%s%s", list, *list ? ":" : "", path) < 0)
		return false;
	is_set = !setenv(variable, longer, 1);
	free(longer);
	return is_set;
}

/* For the settings that must be read where libfabric is not loaded, with its words for "off". */
static inline bool setting_is_on(const char *variable, bool otherwise)
{
	const char *value = variable_or(variable, "");

	if (!*value)
		return otherwise;
	return strcmp(value, "0") && strcasecmp(value, "no") && strcasecmp(value, "off") &&
	       strcasecmp(value, "false");
}

static inline bool layer_is_disabled(void)
{
	return setting_is_on("FI_SCHED_MPI_DISABLE", false);
}

#endif
