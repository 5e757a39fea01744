/* What the provider allocates other than through malloc, made to fail and to count likewise. */
#include <errno.h>
#include <ifaddrs.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include <rdma/fabric.h>

#include "allocator.h"

__typeof__(mmap) __real_mmap;
__typeof__(munmap) __real_munmap;
__typeof__(getifaddrs) __real_getifaddrs;
__typeof__(freeifaddrs) __real_freeifaddrs;
__typeof__(pthread_create) __real_pthread_create;
__typeof__(pthread_join) __real_pthread_join;
void *__real_dlsym(void *handle, const char *name);

/* A mapping may be unmapped in pieces, so each page counts. */
static long pages(size_t size)
{
	return howmany((long)size, sysconf(_SC_PAGESIZE));
}

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	void *memory = allocation_fails() ? MAP_FAILED :
					    __real_mmap(at, size, protection, flags, fd, offset);

	count_allocations(memory == MAP_FAILED ? 0 : pages(size));
	return memory;
}

int __wrap_munmap(void *memory, size_t size)
{
	count_allocations(-pages(size));
	return __real_munmap(memory, size);
}

int __wrap_getifaddrs(struct ifaddrs **list)
{
	int ret = allocation_fails() ? -1 : __real_getifaddrs(list);

	count_allocations(!ret);
	return ret;
}

void __wrap_freeifaddrs(struct ifaddrs *list)
{
	count_allocations(-(list != NULL));
	__real_freeifaddrs(list);
}

/* EAGAIN is its word for a stack that cannot be allocated. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *),
			  void *arg)
{
	int ret = allocation_fails() ? EAGAIN : __real_pthread_create(thread, attr, body, arg);

	count_allocations(!ret);
	return ret;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
	count_allocations(-1);
	return __real_pthread_join(thread, result);
}

static __typeof__(fi_getinfo) *real_getinfo;
static __typeof__(fi_dupinfo) *real_dupinfo;
static __typeof__(fi_freeinfo) *real_freeinfo;

static long length_of(const struct fi_info *list)
{
	long length = 0;

	for (; list; list = list->next)
		length++;
	return length;
}

static int getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		   const struct fi_info *hints, struct fi_info **list)
{
	int ret = allocation_fails() ? -FI_ENOMEM :
				       real_getinfo(version, node, service, flags, hints, list);

	count_allocations(ret ? 0 : length_of(*list));
	return ret;
}

static struct fi_info *dupinfo(const struct fi_info *info)
{
	struct fi_info *copy = allocation_fails() ? NULL : real_dupinfo(info);

	count_allocations(copy != NULL);
	return copy;
}

static void freeinfo(struct fi_info *list)
{
	count_allocations(-length_of(list));
	real_freeinfo(list);
}

/* The provider looks these three up.  A sanitizer may come here too, before it has started. */
__attribute__((no_sanitize("address"))) void *__wrap_dlsym(void *handle, const char *name)
{
	void *found = __real_dlsym(handle, name);

	if (name[0] != 'f' || name[1] != 'i' || name[2] != '_')
		return found;
	if (!strcmp(name, "fi_getinfo")) {
		real_getinfo = found;
		return getinfo;
	}
	if (!strcmp(name, "fi_dupinfo")) {
		real_dupinfo = found;
		return dupinfo;
	}
	if (!strcmp(name, "fi_freeinfo")) {
		real_freeinfo = found;
		return freeinfo;
	}
	return found;
}
