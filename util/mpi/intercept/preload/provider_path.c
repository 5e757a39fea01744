/* Showing libfabric the provider, without hiding the others from it. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "preload.h"

#define VARIABLE "FI_PROVIDER_PATH"

/* `below` is a path from the folder that is the first `length` bytes of `path`. */
static void append_if_it_has_providers(const char *path, size_t length, const char *below)
{
	char pattern[PATH_MAX], folder[PATH_MAX];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%.*s%s/*-fi.so", (int)length, path, below);
	if (!length || glob(pattern, GLOB_NOSORT, NULL, &found))
		return;
	globfree(&found);
	*strrchr(pattern, '/') = '\0';
	if (realpath(pattern, folder))
		append_path(VARIABLE, folder);
}

static void append_around(const char *file)
{
	/* Intel MPI's own layout is the last. */
	static const char *const places[] = { "", "/libfabric", "/../opt/mpi/libfabric/lib/prov" };

	for (size_t i = 0; file && i < sizeof(places) / sizeof(*places); i++)
		append_if_it_has_providers(file, basename(file) - file, places[i]);
}

/* Those that libfabric searches only while the variable is unset. */
static void append_default_folders(const char *mpi_file)
{
	const char *fabric_file = loaded_library("libfabric.so*");

	append_around(fabric_file ? fabric_file : mpi_file);
	for (const char *at = getenv("LD_LIBRARY_PATH"); at && *at; at += strspn(at, ":")) {
		size_t length = strcspn(at, ":");

		append_if_it_has_providers(at, length, "");
		append_if_it_has_providers(at, length, "/libfabric");
		at += length;
	}
}

void provider_path_add(const char *layers, const char *mpi_file)
{
	const char *list = variable_or(VARIABLE, "");
	char path[PATH_MAX], folder[PATH_MAX];

	snprintf(path, sizeof(path), "%s/libfabric", layers);
	if (!realpath(path, folder))
		return;
	if (!*list || (mpi_file && !strcmp(list, folder)))
		append_default_folders(mpi_file);
	append_path(VARIABLE, folder);
}
