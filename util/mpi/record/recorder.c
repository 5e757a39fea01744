/* The recorder's life, its clock, and the handler of each call. */
#include "util/mpi/record/recorder.h"

#include <errno.h>
#include <stdarg.h>
#include <strings.h>

#include "util/mpi/record/events.h"
#include "util/mpi/record/values.h"
#include "util/mpi/runtime/attach.h"

/* Less computing than this is added to the next, and is not worth an operation of its own. */
#define LEAST_CALC 200
#define LONGEST_CALC (UINT64_C(1) << 40)
/* The most that the way out of one call and into the next can take. */
#define MOST_TURNAROUND 100

struct recorder recorder = { .lock = PTHREAD_MUTEX_INITIALIZER };

static struct {
	uint64_t from, until; /* since MPI_Init */
	bool by_pcontrol;
	uint64_t start, returned; /* from the last call */
	uint64_t computed;	  /* since the last calc */
	uint64_t turnaround; /* the least time between calls, which in a loop of polls is no work */
	bool is_over;	     /* or never began */
} run = { .turnaround = MOST_TURNAROUND };

/* Whether the handler in hand has stopped the clock. */
static _Thread_local bool is_stopped;

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void recorder_say(const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "fi_sched_record: %s\n", text);
}

void recorder_fail(int err)
{
	if (!recorder.error)
		recorder.error = err;
	recorder.phase = AFTER;
}

void *recorder_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		recorder_fail(ENOMEM);
	return memory;
}

void recorder_add_calc(bool always)
{
	if (recorder.phase != DURING || (!always && run.computed < LEAST_CALC))
		return;
	do {
		uint64_t len = run.computed < LONGEST_CALC ? run.computed : LONGEST_CALC;

		events_add(&(struct event){ .kind = EVENT_CALC, .len = len });
		run.computed -= len;
	} while (run.computed);
}

static void begin_part(uint64_t now)
{
	recorder.phase = DURING;
	recorder.began = run.returned = now;
}

static void end_part(uint64_t now)
{
	recorder_add_calc(true);
	recorder.phase = AFTER;
	recorder.ended = now;
}

void recorder_stop_clock(void)
{
	uint64_t now = now_ns(), gap;

	if (recorder.phase == BEFORE && !run.by_pcontrol && now - run.start >= run.from)
		begin_part(now);
	gap = now - run.returned;
	if (gap && gap < run.turnaround)
		run.turnaround = gap;
	if (recorder.phase == DURING && gap)
		run.computed += gap - run.turnaround;
	if (recorder.phase == DURING && now - run.start >= run.until)
		end_part(now);
	run.returned = now;
	is_stopped = true;
}

int recorder_invoke(const struct handling *h)
{
	int err;

	pthread_mutex_unlock(&recorder.lock);
	err = invoke(h->call);
	pthread_mutex_lock(&recorder.lock);
	return err;
}

static int handle_pcontrol(const struct handling *h)
{
	recorder_stop_clock();
	if (run.by_pcontrol && recorder.phase == BEFORE && ARG(h, int, 0))
		begin_part(now_ns());
	else if (run.by_pcontrol && recorder.phase == DURING && !ARG(h, int, 0))
		end_part(now_ns());
	return recorder_invoke(h);
}

static int handle_omitted(const struct handling *h)
{
	recorder_omit(h->variant);
	return recorder_invoke(h);
}

static int handle_abort(const struct handling *h)
{
	merge_abandon();
	return recorder_invoke(h);
}

static int handle_finalize(const struct handling *h)
{
	recorder_stop_clock();
	if (recorder.phase == DURING)
		end_part(now_ns());
	run.is_over = true;
	merge_close();
	return recorder_invoke(h);
}

struct handler {
	const char *name; /* of the blocking form, with no prefix */
	int (*handle)(const struct handling *h);
	unsigned int variant;
};

static const struct handler handlers[] = {
	{ "send", handle_transfer, STANDARD },
	{ "rsend", handle_transfer, STANDARD },
	{ "bsend", handle_transfer, BUFFERED },
	{ "ssend", handle_transfer, SYNCHRONOUS },
	{ "recv", handle_transfer, RECEIVE },
	{ "sendrecv", handle_sendrecv, false },
	{ "sendrecv_replace", handle_sendrecv, true },
	{ "probe", handle_probe, false },
	{ "mprobe", handle_probe, true },
	{ "mrecv", handle_matched_receive, 0 },
	{ "start", handle_start, 0 },
	{ "startall", handle_start, OF_ARRAY },
	{ "request_free", handle_free, 0 },
	{ "wait", handle_completion, 0 },
	{ "waitall", handle_completion, OF_ARRAY },
	{ "waitany", handle_completion, OF_ARRAY | HAS_INDEX },
	{ "waitsome", handle_completion, OF_ARRAY | HAS_INDICES },
	{ "test", handle_completion, HAS_FLAG },
	{ "testall", handle_completion, OF_ARRAY | HAS_FLAG },
	{ "testany", handle_completion, OF_ARRAY | HAS_INDEX | HAS_FLAG },
	{ "testsome", handle_completion, OF_ARRAY | HAS_INDICES },
	{ "request_get_status", handle_completion, BY_VALUE | HAS_FLAG },
	{ "request_get_status_all", handle_completion, OF_ARRAY | HAS_FLAG },
	{ "request_get_status_any", handle_completion, OF_ARRAY | HAS_INDEX | HAS_FLAG },
	{ "request_get_status_some", handle_completion, OF_ARRAY | HAS_INDICES },
	{ "comm_dup", handle_constructor, DUPLICATES_COMM },
	{ "comm_dup_with_info", handle_constructor, DUPLICATES_COMM },
	{ "comm_idup", handle_constructor, DUPLICATES_COMM_LATER },
	{ "comm_idup_with_info", handle_constructor, DUPLICATES_COMM_LATER },
	{ "comm_create", handle_constructor, MAKES_COMM },
	{ "comm_create_group", handle_constructor, MAKES_COMM_APART },
	{ "comm_create_from_group", handle_constructor, MAKES_COMM_APART },
	{ "comm_split", handle_constructor, MAKES_COMM },
	{ "comm_split_type", handle_constructor, MAKES_COMM },
	{ "cart_create", handle_constructor, MAKES_COMM },
	{ "cart_sub", handle_constructor, MAKES_COMM },
	{ "graph_create", handle_constructor, MAKES_COMM },
	{ "dist_graph_create", handle_constructor, MAKES_COMM },
	{ "dist_graph_create_adjacent", handle_constructor, MAKES_COMM },
	{ "intercomm_create", handle_constructor, MAKES_COMM_APART },
	{ "intercomm_merge", handle_constructor, MAKES_COMM },
	{ "comm_free", handle_destructor, 0 },
	{ "comm_disconnect", handle_destructor, 0 },
	{ "isendrecv", handle_omitted, OMITS_TRANSFERS },
	{ "isendrecv_replace", handle_omitted, OMITS_TRANSFERS },
	{ "psend", handle_omitted, OMITS_TRANSFERS },
	{ "precv", handle_omitted, OMITS_TRANSFERS },
	{ "file_open", handle_omitted, OMITS_FILES },
	{ "win_create", handle_omitted, OMITS_ONE_SIDED },
	{ "win_create_dynamic", handle_omitted, OMITS_ONE_SIDED },
	{ "win_allocate", handle_omitted, OMITS_ONE_SIDED },
	{ "win_allocate_shared", handle_omitted, OMITS_ONE_SIDED },
	{ "pcontrol", handle_pcontrol, 0 },
	{ "abort", handle_abort, 0 },
	{ "finalize", handle_finalize, 0 },
};

/* By the number of a call, once it has been made. */
static struct route {
	int (*handle)(const struct handling *h);
	struct handling handling;
} routes[NUM_RECORDED];

static bool find_handler(struct route *route, const char *name)
{
	for (size_t i = 0; i < countof(handlers) + NUM_COLLECTIVES; i++) {
		size_t collective = i - countof(handlers);
		struct handler handler = i < countof(handlers) ?
						 handlers[i] :
						 (struct handler){ shapes[collective].name,
								   handle_collective, collective };

		if (!strcasecmp(handler.name, name)) {
			route->handle = handler.handle;
			route->handling.variant = handler.variant;
			return true;
		}
	}
	return false;
}

static bool cut_suffix(char *name, const char *suffix)
{
	char *last = strrchr(name, '_');
	bool has_it = last && !strcmp(last, suffix);

	if (has_it)
		*last = '\0';
	return has_it;
}

static void learn_route(struct route *route, const char *full_name)
{
	char name[64];

	snprintf(name, sizeof(name), "%s", strchr(full_name, '_') + 1);
	route->handle = recorder_invoke;
	route->handling.is_wide = cut_suffix(name, "_c");
	route->handling.form = cut_suffix(name, "_init") ? PERSISTENT : BLOCKING;
	if (!find_handler(route, name) && *name == 'I' && find_handler(route, name + 1))
		route->handling.form = NONBLOCKING;
}

static uint64_t number_or(const char *variable, uint64_t otherwise)
{
	const char *text = getenv(variable);

	return text ? strtoull(text, NULL, 10) : otherwise;
}

static void start(void)
{
	MPI_Comm parent;

	/* A spawned job has the same settings, and would write the same file. */
	PMPI_Comm_get_parent(&parent);
	run.is_over = parent != MPI_COMM_NULL;
	if (run.is_over)
		return;
	recorder.path = strdup(variable_or(RECORD_PATH, ""));
	run.from = number_or(RECORD_FROM, 0);
	run.until = number_or(RECORD_UNTIL, UINT64_MAX);
	run.by_pcontrol = getenv(RECORD_PCONTROL);
	recorder.needs_turns = run.from || run.by_pcontrol;
	recorder.is_partial = recorder.needs_turns || getenv(RECORD_UNTIL);
	values_open(number_or(RECORD_MEMORY, RECORD_DEFAULT_MEMORY) << 20);
	merge_open();
	run.start = now_ns();
	if (!run.from && !run.by_pcontrol)
		begin_part(run.start);
}

LAYER_API int fisched_record_call(struct invocation *call)
{
	struct route *route = &routes[call->number];
	struct handling handling;
	int err;

	if (!run.start && !run.is_over) {
		start();
		return MPI_SUCCESS;
	}
	if (run.is_over)
		return invoke(call);
	pthread_mutex_lock(&recorder.lock);
	if (!route->handle)
		learn_route(route, call->name);
	handling = route->handling;
	handling.call = call;
	err = route->handle(&handling);
	if (is_stopped)
		run.returned = now_ns();
	is_stopped = false;
	pthread_mutex_unlock(&recorder.lock);
	return err;
}
