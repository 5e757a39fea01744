#include "util/mpi/record/events.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util/lib/base/output.h"

#define BATCH 4096

static struct {
	int fd;
	uint64_t written, count, operations;
	struct event batch[BATCH]; /* those from `written` on */
} events;

/* Beside the recording, since /tmp may be memory. */
int events_open(void)
{
	char path[PATH_MAX];
	bool is_special = output_is_special(recorder.path);

	snprintf(path, sizeof(path), "%s.XXXXXX", is_special ? P_tmpdir "/record" : recorder.path);
	events.fd = mkostemp(path, O_CLOEXEC);
	return events.fd < 0 || unlink(path) ? errno : 0;
}

static void store(uint64_t index, const struct event *first, size_t count)
{
	const char *bytes = (const char *)first;
	uint64_t at = index * sizeof(*first), end = at + count * sizeof(*first);
	struct rlimit limit;

	/* Past that, a signal would end the program. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && end > limit.rlim_cur)
		recorder_fail(EFBIG);
	while (at < end && !recorder.error) {
		ssize_t len = pwrite(events.fd, bytes, end - at, (off_t)at);

		if (len < 0 && errno != EINTR)
			recorder_fail(errno);
		bytes += MAX(len, 0);
		at += MAX(len, 0);
	}
	/* The program may need the room. */
	if (recorder.error)
		(void)!ftruncate(events.fd, 0);
}

static void flush(void)
{
	store(events.written, events.batch, events.count - events.written);
	events.written = events.count;
}

struct filed events_add(const struct event *event)
{
	if (events.count - events.written == BATCH)
		flush();
	events.batch[events.count - events.written] = *event;
	events.operations += event->kind <= EVENT_RECV;
	return (struct filed){ events.operations, events.count++ };
}

void events_replace(struct filed filed, const struct event *event)
{
	if (filed.index >= events.written)
		events.batch[filed.index - events.written] = *event;
	else
		store(filed.index, event, 1);
}

uint64_t events_count_operations(void)
{
	return events.operations;
}

void events_replay(void (*take)(void *arg, const struct event *event), void *arg)
{
	flush();
	for (uint64_t first = 0; first < events.count && !recorder.error; first += BATCH) {
		size_t count = MIN(BATCH, events.count - first), len = count * sizeof(struct event);
		ssize_t got =
			pread(events.fd, events.batch, len, (off_t)(first * sizeof(struct event)));

		if (got != (ssize_t)len)
			recorder_fail(got < 0 ? errno : EIO);
		for (size_t i = 0; i < count && !recorder.error; i++)
			take(arg, &events.batch[i]);
	}
	close(events.fd);
}
