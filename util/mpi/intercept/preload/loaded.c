#include "loaded.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static char folder[PATH_MAX];

struct link_map *object_of(const void *address)
{
	struct link_map *object;
	Dl_info info;

	return address && dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object :
										       NULL;
}

const char *file_of(const void *address)
{
	const struct link_map *object = object_of(address);

	return object ? object->l_name : "";
}

bool is_named(const char *file, const char *pattern)
{
	return !fnmatch(pattern, basename(file), 0);
}

const char *loaded_library(const char *pattern)
{
	for (const struct link_map *object = object_of(folder); object; object = object->l_next)
		if (is_named(object->l_name, pattern))
			return object->l_name;
	return NULL;
}

/* A program may have loaded MPI for one plug-in only, as Python does. */
void *scope_with(const char *name)
{
	if (dlsym(RTLD_NEXT, name))
		return RTLD_NEXT;
	for (const struct link_map *at = object_of(folder)->l_next; at; at = at->l_next) {
		void *handle = dlopen(at->l_name, RTLD_LAZY | RTLD_NOLOAD);

		if (handle && dlsym(handle, name))
			return handle;
		if (handle)
			dlclose(handle);
	}
	return NULL;
}

const char *own_folder(void)
{
	if (!*folder && realpath(file_of(folder), folder))
		*strrchr(folder, '/') = '\0';
	return folder;
}
