/* Reaching other processes.  A port is a memfd that peers open through /proc, so no file is left.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "strict.h"

#define ID_BITS 21
#define ID_MASK ((1 << ID_BITS) - 1)
#define PID_OF(id) ((pid_t)((id) >> 2 * ID_BITS))
#define FD_OF(id) ((int)((id) >> ID_BITS & ID_MASK))
#define SERIAL_OF(id) ((unsigned int)((id)&ID_MASK))

/* The number may have been reused, so the file is held and identified before it is opened. */
static int open_theirs(uint64_t id, int number, const char *name)
{
	char path[64], link[64] = "";
	int held, fd = -1;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", PID_OF(id), number);
	held = open(path, O_PATH | O_CLOEXEC);
	REQUIRE(held >= 0 || errno != EMFILE, "out of file descriptors");
	if (held < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
	if (readlink(path, link, sizeof(link) - 1) > 0 && !strcmp(link, name)) {
		fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
		REQUIRE(fd >= 0, "cannot open a peer's file");
	}
	close(held);
	return fd;
}

static int open_port(uint64_t id)
{
	char name[64];

	snprintf(name, sizeof(name), "/memfd:strict-%u (deleted)", SERIAL_OF(id));
	return open_theirs(id, FD_OF(id), name);
}

static struct port *map(int fd)
{
	struct port *port = mmap(NULL, sizeof(*port), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	REQUIRE(port != MAP_FAILED, "cannot map a port");
	return port;
}

struct port *strict_port_create(void)
{
	static atomic_uint created;
	unsigned int serial = SERIAL_OF(++created);
	struct port *port;
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "strict-%u", serial);
	fd = memfd_create(name, MFD_CLOEXEC);
	REQUIRE(fd >= 0 && fd <= ID_MASK && !ftruncate(fd, sizeof(*port)), "cannot create a port");
	port = map(fd);
	port->id = ((uint64_t)getpid() << ID_BITS | fd) << ID_BITS | serial;
	port->home = port;
	return port;
}

void strict_port_destroy(struct port *port)
{
	port->closed = true;
	for (size_t i = 0; i < port->window_count; i++)
		strict_port_revoke(port, &port->windows[i]);
	close(FD_OF(port->id));
	munmap(port, sizeof(*port));
}

struct port *strict_port_map(uint64_t id)
{
	int fd = open_port(id);
	struct port *port;

	if (fd < 0)
		return NULL;
	port = map(fd);
	close(fd);
	return port;
}

/* Unlike a signal, this tells a zombie from a stopped process. */
bool strict_port_is_alive(struct port *port)
{
	uint64_t id = 0;
	struct iovec here = { &id, sizeof(id) }, there = { port->home, sizeof(id) };

	if (process_vm_readv(PID_OF(port->id), &here, 1, &there, 1, 0) < 0)
		REQUIRE(errno == ESRCH || errno == EFAULT, "process_vm_readv must be allowed");
	return id == port->id && !port->closed;
}

/* Disarms last, so that a waker that is killed halfway leaves the job to the next. */
void strict_port_wake(struct port *port)
{
	uint64_t arming = port ? port->armed : 0;
	char name[32];
	int fd;

	if (!arming)
		return;
	snprintf(name, sizeof(name), "pipe:[%ju]", (uintmax_t)port->bell_inode);
	fd = open_theirs(port->id, port->bell_fd, name);
	if (fd < 0)
		return;
	if (write(fd, "", 1) == 1)
		atomic_compare_exchange_strong(&port->armed, &arming, 0);
	close(fd);
}

/* A message too long for its slot goes through the file, beyond the part that is mapped. */
int strict_port_spill(struct port *port, struct slot *slot, void *buf, size_t len, bool is_write)
{
	off_t at = (slot - port->slots + 1) * MAX_TRANSFER;
	int fd = open_port(port->id);

	if (fd < 0)
		return FI_EHOSTUNREACH;
	REQUIRE((is_write ? pwrite(fd, buf, len, at) : pread(fd, buf, len, at)) == (ssize_t)len,
		"cannot copy a long message");
	if (!is_write)
		fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, MAX_TRANSFER);
	close(fd);
	return 0;
}

static int copy(struct port *port, const struct op *op, struct iovec *remote)
{
	bool is_read = op->entry.flags & FI_READ;
	struct window *window = port->windows, *end = window + port->window_count;
	uint64_t offset;

	while (window < end && window->key != op->remote.key + 1)
		window++;
	if (window == end || op->remote.key == FI_KEY_NOTAVAIL)
		return FI_EACCES;
	offset = op->remote.addr - window->base;
	if (offset > window->len || op->len > window->len - offset ||
	    !(window->access & (is_read ? FI_REMOTE_READ : FI_REMOTE_WRITE)))
		return FI_EACCES;
	remote->iov_base = (void *)(window->start + offset);
	if ((is_read ? process_vm_readv : process_vm_writev)(PID_OF(port->id), op->iov, op->count,
							     remote, 1, 0) == (ssize_t)op->len)
		return 0;
	/* A revocation may have been meant for the previous user of this access, so look again. */
	return remote->iov_len == op->len ? FI_EFAULT : FI_EAGAIN;
}

/* Returns 0 or a positive error.  The kernel reads the remote iovec where the target can empty it.
 */
int strict_port_access(struct port *port, const struct op *op)
{
	pid_t self = gettid();

	for (struct access *access = port->accesses; access < port->accesses + SLOTS; access++) {
		int err;

		if (!atomic_compare_exchange_strong(&access->thread, &(pid_t){ 0 }, self))
			continue;
		access->remote.iov_len = op->len;
		access->key = op->remote.key + 1;
		err = copy(port, op, &access->remote);
		access->key = 0;
		access->thread = 0;
		return err && !strict_port_is_alive(port) ? FI_EHOSTUNREACH : err;
	}
	return FI_EAGAIN;
}

/* A thread that is stopped or dead is not inside a system call that copies. */
static bool may_be_copying(pid_t thread)
{
	char text[128] = "", *name_end;
	int fd;

	snprintf(text, sizeof(text), "/proc/%d/stat", thread);
	fd = open(text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return errno != ENOENT && errno != ESRCH;
	memset(text, 0, sizeof(text));
	name_end = read(fd, text, sizeof(text) - 3) > 0 ? strrchr(text, ')') : NULL;
	close(fd);
	return name_end && !strchr("TtZX", name_end[2]);
}

/* Empties the copies that have not begun, and waits for those that have. */
void strict_port_revoke(struct port *port, struct window *window)
{
	uint64_t key = atomic_exchange(&window->key, 0);

	for (struct access *access = port->accesses; key && access < port->accesses + SLOTS;
	     access++) {
		while (access->key == key) {
			__atomic_store_n(&access->remote.iov_len, 0, __ATOMIC_SEQ_CST);
			if (!may_be_copying(access->thread))
				break;
			sched_yield();
		}
	}
}
