/* The preloaded library.  It takes the PMPI_ names too, since Fortran's bindings call those. */
#include <dlfcn.h>
#include <stdio.h>

#include "util/mpi/intercept/preload/abi.h"
#include "util/mpi/intercept/preload/loaded.h"
#include "util/mpi/record/calls.h"

static __typeof__(fisched_record_call) *_Atomic recorder;

/* What MPI, the layer, a tool or the recorder calls meanwhile is not the program's. */
static _Thread_local bool is_inside;

static function find_next(const char *name)
{
	void *scope = scope_with(name);

	if (scope)
		return (function)dlsym(scope, name);
	fprintf(stderr, "fi_sched_record: the program calls %s, which its MPI library lacks\n",
		name);
	exit(EXIT_FAILURE);
}

static __typeof__(fisched_record_call) *load_recorder(void)
{
	void *scope = scope_with(LIBRARY_MARK);
	const char *library = scope ? file_of(dlsym(scope, LIBRARY_MARK)) : "";
	const struct abi *abi = abi_of_library(library);
	char path[2 * PATH_MAX];
	void *module, *entry;

	if (!abi) {
		fprintf(stderr,
			"fi_sched_record: the program's MPI has an ABI that is not served\n");
		exit(EXIT_FAILURE);
	}
	/* A recorder names no file of MPI's, since the libraries of one ABI have many names. */
	dlopen(library, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
	snprintf(path, sizeof(path), "%s/libfisched-record-%s.so", own_folder(), abi->name);
	module = dlopen(path, RTLD_NOW);
	entry = module ? dlsym(module, "fisched_record_call") : NULL;
	if (!entry) {
		fprintf(stderr, "fi_sched_record: %s\n", dlerror());
		exit(EXIT_FAILURE);
	}
	return (__typeof__(fisched_record_call) *)entry;
}

static int start(struct invocation *call)
{
	__typeof__(fisched_record_call) *entry;
	int err = invoke(call);

	if (err || !getenv(RECORD_PATH))
		return err;
	if (call->number == RECORDED_MPI_Session_init) {
		fputs("fi_sched_record: a program is recorded only from MPI_Init on\n", stderr);
		return 0;
	}
	entry = load_recorder();
	entry(call);
	recorder = entry;
	return 0;
}

static int intercept(struct invocation *call, _Atomic function *next, const char *symbol)
{
	__typeof__(fisched_record_call) *entry = recorder;
	bool starts = call->number >= RECORDED_MPI_Init && call->number < RECORDED_MPI_Finalize;
	int err;

	if (!*next)
		*next = find_next(symbol);
	call->next = *next;
	if (is_inside || (!entry && !starts))
		return invoke(call);
	is_inside = true;
	err = entry ? entry(call) : start(call);
	is_inside = false;
	return err;
}

#define ENTRY(symbol, call, n)                                                      \
	__attribute__((visibility("default"))) int symbol(LIST_##n(word))           \
	{                                                                           \
		static _Atomic function next;                                       \
                                                                                    \
		return intercept(&(struct invocation){ RECORDED_##call,             \
						       #call,                       \
						       n,                           \
						       __builtin_return_address(0), \
						       NULL,                        \
						       { LIST_##n() } },            \
				 &next, #symbol);                                   \
	}

#define BOTH_NAMES(prefix, name, n) \
	ENTRY(prefix##_##name, prefix##_##name, n) ENTRY(P##prefix##_##name, prefix##_##name, n)

/* An empty list would not do as an initialiser. */
#undef LIST_0
#define LIST_0(type) ZERO_##type
#define ZERO_ 0
#define ZERO_word void

RECORDED_CALLS(BOTH_NAMES)
