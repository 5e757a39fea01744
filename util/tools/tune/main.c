#include <dlfcn.h>
#include <err.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>

#include "util/mpi/intercept/preload/abi.h"
#include "util/tools/tune/tune.h"

#define DEFAULT_SECONDS 60
#define MOST_SECONDS 86400

static _Noreturn void exit_with_usage(FILE *out)
{
	fprintf(out,
		"Usage: mpirun ... fi_sched_tune -o FILE [OPTION]...\n"
		"Time every algorithm and the MPI library, and write the best for "
		"FI_SCHED_COLL_TUNING.\n"
		"\n"
		"  -o, --output=FILE       the tuning file\n"
		"  -c, --collectives=LIST  only these, such as allreduce,bcast\n"
		"  -t, --time=SECONDS      about how long to take (default %d)\n"
		"  -m, --mpi=PATH          the MPI library (default: that of mpirun)\n"
		"  -h, --help              print this help\n",
		DEFAULT_SECONDS);
	exit(out == stdout ? EXIT_SUCCESS : EXIT_USAGE);
}

/* Returns the argument of --mpi, or NULL. */
static const char *parse_options(int argc, char **argv, struct tune_options *options)
{
	static const struct option known[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "collectives", required_argument, NULL, 'c' },
		{ "time", required_argument, NULL, 't' },
		{ "mpi", required_argument, NULL, 'm' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *library = NULL;
	char *end;

	for (int option; (option = getopt_long(argc, argv, "o:c:t:m:h", known, NULL)) != -1;) {
		switch (option) {
		case 'o':
			options->path = optarg;
			break;
		case 'c':
			options->collectives = optarg;
			while ((end = strchr(optarg, '-')))
				*end = '_';
			break;
		case 'm':
			library = optarg;
			break;
		case 't':
			options->seconds = strtod(optarg, &end);
			if (*end || !(options->seconds > 0 && options->seconds <= MOST_SECONDS))
				errx(EXIT_USAGE, "--time takes up to %d seconds, not '%s'",
				     MOST_SECONDS, optarg);
			break;
		default:
			exit_with_usage(option == 'h' ? stdout : stderr);
		}
	}
	if (!options->path || !*options->path || optind < argc)
		exit_with_usage(stderr);
	return library;
}

/* Of those that configure found. */
static const char *library_of_mpirun(void)
{
	bool is_mpich = getenv("OMPI_COMM_WORLD_SIZE") ? false :
			getenv("PMI_SIZE")	       ? true :
							 !*OPENMPI_LIBRARY;
	const char *library = is_mpich ? MPICH_LIBRARY : OPENMPI_LIBRARY;

	if (!*library)
		errx(EXIT_USAGE, "built without this mpirun's MPI: name a library with --mpi");
	return library;
}

static void *load(const char *path)
{
	void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);

	if (!handle)
		errx(EXIT_FAILURE, "%s", dlerror());
	return handle;
}

int main(int argc, char **argv)
{
	static const char *const would_skew[] = {
		"FI_SCHED_COLL_ALGORITHM", "FI_SCHED_COLL_TUNING",    "FI_SCHED_MPI_STRICT",
		"FI_SCHED_MPI_REPORT",	   "FI_SCHED_MPI_REPORT_CSV", "FI_SCHED_MPI_TIME_ONLY",
		"FI_SCHED_MPI_DISABLE",
	};
	struct tune_options options = { .seconds = DEFAULT_SECONDS };
	const char *library = parse_options(argc, argv, &options);
	__typeof__(fisched_tune) *tune;
	const struct abi *abi = NULL;
	char path[PATH_MAX];
	Dl_info info;

	for (size_t i = 0; i < sizeof(would_skew) / sizeof(*would_skew); i++)
		unsetenv(would_skew[i]);
	setenv("IPATH_NO_BACKTRACE", "1", 0);
	library = library ? library : library_of_mpirun();
	load(LAYER_DIR "/libfisched-preload.so");
	options.library = load(library);
	if (dladdr(dlsym(options.library, "PMPI_Initialized"), &info))
		abi = abi_of_library(info.dli_fname);
	if (!abi)
		errx(EXIT_USAGE, "%s has the ABI of neither Open MPI, MPICH nor MPI 5", library);
	snprintf(options.layer, sizeof(options.layer), "libfisched-%s.so.0", abi->name);
	snprintf(path, sizeof(path), LAYER_DIR "/libfisched-tune-%s.so", abi->name);
	*(void **)&tune = dlsym(load(path), "fisched_tune");
	return tune(&options);
}
