/* The places from which the program calls MPI, and their names. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <locale.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#if HAVE_LIBDW
#include <elfutils/libdwfl.h>
#endif

#include "util/lib/base/map.h"
#include "util/mpi/record/recorder.h"

#define MOST_FRAMES 16

struct caller {
	const void *address;
	const char *function; /* MPI's */
};

static struct {
	struct map ids; /* by caller: its site, or 0 if it is in MPI's own bindings */
	ARRAY_OF(struct caller);
} sites;

static bool is_in_mpi(const void *address)
{
	static const char *const starts[] = { "libmpi", "libfmpi", "libfisched-", "mca_" };
	Dl_info info;

	for (size_t i = 0; i < countof(starts) && dladdr(address, &info); i++) {
		if (!strncmp(basename(info.dli_fname), starts[i], strlen(starts[i])))
			return true;
	}
	return false;
}

static uint32_t site_of_caller(struct caller caller)
{
	uint32_t known = sites.ids.keys.count, *id = map_value(&sites.ids, caller, uint32_t);

	if (id && (sites.ids.keys.count == known || (caller.address && is_in_mpi(caller.address))))
		return *id;
	if (id && array_append(&sites, caller))
		return *id = sites.count;
	recorder_fail(ENOMEM);
	return 1;
}

uint32_t site_of(const struct invocation *call)
{
	uint32_t site = site_of_caller((struct caller){ call->caller, call->name });
	void *frames[MOST_FRAMES];
	int count = site ? 0 : backtrace(frames, MOST_FRAMES), at = 0;

	while (at < count && frames[at++] != call->caller)
		;
	for (; at < count && !site; at++)
		site = site_of_caller((struct caller){ frames[at], call->name });
	return site ? site : site_of_caller((struct caller){ NULL, call->name });
}

struct place {
	const char *function, *file;
	int line;
};

#if HAVE_LIBDW
static void *open_debug_info(void)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = dwfl_linux_proc_find_elf,
						  .find_debuginfo = dwfl_standard_find_debuginfo };
	Dwfl *dwfl = dwfl_begin(&callbacks);

	if (dwfl) {
		dwfl_linux_proc_report(dwfl, getpid());
		dwfl_report_end(dwfl, NULL, NULL);
	}
	return dwfl;
}

static void look_up(void *dwfl, uintptr_t address, struct place *place)
{
	Dwfl_Module *module = dwfl_addrmodule(dwfl, address);
	Dwfl_Line *line = dwfl_module_getsrc(module, address);
	GElf_Sym symbol;
	GElf_Off offset;
	const char *name =
		dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);

	if (name && offset < symbol.st_size)
		place->function = name;
	place->file = dwfl_lineinfo(line, NULL, &place->line, NULL, NULL, NULL);
}
#else
#define open_debug_info() NULL
#define look_up(dwfl, address, place) (void)(dwfl)
#define dwfl_end(dwfl) (void)(dwfl)
#endif

/* The result is for free(), or NULL.  A program with such names has the C++ library. */
static char *demangled(const char *name)
{
	char *(*demangle)(const char *name, char *room, size_t *len, int *status);
	int status;

	*(void **)&demangle = dlsym(RTLD_DEFAULT, "__cxa_demangle");
	return demangle && !strncmp(name, "_Z", 2) ? demangle(name, NULL, NULL, &status) : NULL;
}

/* The longest is within GOAL's limit for a text. */
static void name_site(void *debug_info, const void *return_address, char *text, size_t room)
{
	uintptr_t address = (uintptr_t)return_address - 1;
	Dl_info info = { .dli_fname = "?" };
	struct place place;
	char *plain;

	dladdr((void *)address, &info);
	place = (struct place){ .function = info.dli_sname };
	look_up(debug_info, address, &place);
	plain = place.function ? demangled(place.function) : NULL;
	if (place.function) {
		const char *name = plain ? plain : place.function;
		int len = snprintf(text, room, "%.*s, ", (int)MIN(1 + strcspn(name + 1, "("), 140),
				   name);

		text += len;
		room -= len;
	}
	if (place.file)
		snprintf(text, room, "%.90s:%d", basename(place.file), place.line);
	else
		snprintf(text, room, "%.90s+%#jx", basename(info.dli_fname),
			 (uintmax_t)(address - (uintptr_t)info.dli_fbase));
	free(plain);
}

/* A file's name may hold any bytes. */
static void write_text(const char *text, FILE *out)
{
	fputs(" \"", out);
	while (*text) {
		wchar_t c;
		size_t len = mbrtowc(&c, text, strlen(text), &(mbstate_t){ 0 });
		bool is_printable = len <= MB_LEN_MAX && iswprint(c);

		if (is_printable)
			fprintf(out, "%s%.*s", c == '"' || c == '\\' ? "\\" : "", (int)len, text);
		else
			fputc('?', out);
		text += is_printable ? len : 1;
	}
	fputc('"', out);
}

void sites_write(FILE *out)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), programs = uselocale(utf8);
	void *debug_info = open_debug_info();

	for (uint32_t i = 0; i < sites.count; i++) {
		char text[256] = "an unknown place";

		if (sites.items[i].address)
			name_site(debug_info, sites.items[i].address, text, sizeof(text));
		fprintf(out, "site %u", i + 1);
		write_text(sites.items[i].function, out);
		write_text(text, out);
		fputc('\n', out);
	}
	dwfl_end(debug_info);
	uselocale(programs);
	if (utf8)
		freelocale(utf8);
}
