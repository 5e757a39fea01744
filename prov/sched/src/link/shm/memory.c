#include "link/shm/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/poller.h"

void *sched_memory_map(int fd, size_t size)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct stat status;
	void *memory;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) ||
	    (size_t)status.st_size != size)
		return NULL;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

/* The kernel would refuse too, but with a SIGXFSZ. */
static bool fits_in_a_file(size_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || size <= limit.rlim_cur)
		return true;
	errno = EFBIG;
	return false;
}

static void warn_of_no_memory(void)
{
	sched_warn(FI_LOG_EP_CTRL, "no shared memory, so using the core provider: %s",
		   strerror(errno));
}

void *sched_memory_create(size_t size, int *fd)
{
	void *memory = NULL;

	*fd = fits_in_a_file(size) ? memfd_create(SCHED_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
	if (*fd >= 0 && !fchmod(*fd, S_IRUSR | S_IWUSR) && !ftruncate(*fd, (off_t)size) &&
	    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		memory = sched_memory_map(*fd, size);
	if (!memory) {
		warn_of_no_memory();
		sched_fd_close(*fd);
		*fd = -1;
	}
	return memory;
}

bool sched_memory_reserve(int fd, size_t from, size_t to)
{
	if (!TEMP_FAILURE_RETRY(fallocate(fd, 0, (off_t)from, (off_t)(to - from))))
		return true;
	warn_of_no_memory();
	return false;
}

void sched_memory_unmap(const void *memory, size_t size)
{
	if (memory)
		munmap((void *)memory, size);
}
