/* fi_sched_exec: runs a program with the MPI layer preloaded. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/mpi/intercept/preload/abi.h"
#include "util/mpi/intercept/preload/bypass.h"
#include "util/mpi/record/calls.h"
#include "util/mpi/runtime/attach.h"

/* As env and timeout have them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define MOST_SECONDS 1e9
#define MOST_MIB 1e6

enum {
	FROM = CHAR_MAX + 1,
	UNTIL,
	PCONTROL,
	MEMORY,
};

struct options {
	const char *mpi, *recording;
	const char *needs_record; /* an option that was given */
	double from, until;
};

static void usage(FILE *out)
{
	fprintf(out,
		"Usage: mpirun ... fi_sched_exec [OPTION]... PROGRAM [ARGUMENT]...\n"
		"Run an MPI program with its collectives as libfabric schedules.\n"
		"\n"
		"  -m, --mpi=PATH       an MPI library to preload, if the program would not find "
		"it\n"
		"  -r, --record=FILE    write what it communicates and computes, for "
		"fi_sched_goal\n"
		"      --from=SECONDS   record only from so long after MPI_Init\n"
		"      --until=SECONDS  and only until then\n"
		"      --pcontrol       only from MPI_Pcontrol(1) until MPI_Pcontrol(0)\n"
		"      --memory=MIB     for copies of messages, on each rank (default %d)\n"
		"  -h, --help           print this help\n",
		RECORD_DEFAULT_MEMORY);
}

static void set(const char *variable, const char *value)
{
	if (setenv(variable, value, 1))
		err(EXIT_OWN_FAILURE, "%s", variable);
}

/* Passes the option's number, times the scale, to the recorder. */
static double pass_number(const char *option, const char *variable, double most, double scale)
{
	char *end, text[32];
	double value = strtod(optarg, &end);

	if (end == optarg || *end || !(value >= 0 && value <= most))
		errx(EXIT_OWN_FAILURE, "--%s takes a number from 0 to %.0f, not '%s'", option, most,
		     optarg);
	snprintf(text, sizeof(text), "%.0f", value * scale);
	set(variable, text);
	return value;
}

static void parse_options(int argc, char **argv, struct options *options)
{
	static const struct option known[] = {
		{ "mpi", required_argument, NULL, 'm' },
		{ "record", required_argument, NULL, 'r' },
		{ "from", required_argument, NULL, FROM },
		{ "until", required_argument, NULL, UNTIL },
		{ "pcontrol", no_argument, NULL, PCONTROL },
		{ "memory", required_argument, NULL, MEMORY },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int option, index;

	while ((option = getopt_long(argc, argv, "+m:r:h", known, &index)) != -1 && option != '?') {
		if (option > CHAR_MAX)
			options->needs_record = known[index].name;
		switch (option) {
		case 'm':
		case 'r':
			*(option == 'm' ? &options->mpi : &options->recording) = optarg;
			break;
		case FROM:
			options->from = pass_number("from", RECORD_FROM, MOST_SECONDS, 1e9);
			break;
		case UNTIL:
			options->until = pass_number("until", RECORD_UNTIL, MOST_SECONDS, 1e9);
			break;
		case MEMORY:
			pass_number("memory", RECORD_MEMORY, MOST_MIB, 1);
			break;
		case PCONTROL:
			set(RECORD_PCONTROL, "1");
			break;
		default:
			usage(stdout);
			exit(EXIT_SUCCESS);
		}
	}
	if (option != -1 || optind == argc) {
		usage(stderr);
		exit(EXIT_OWN_FAILURE);
	}
	if (options->needs_record && !options->recording)
		errx(EXIT_OWN_FAILURE, "--%s needs --record", options->needs_record);
	if (options->from >= options->until)
		errx(EXIT_OWN_FAILURE, "--from must be before --until");
}

static void append(const char *variable, const char *path)
{
	if (!append_path(variable, path))
		err(EXIT_OWN_FAILURE, "%s", variable);
}

/* The loader would only warn of a bad entry, and run without it. */
static void check_preloadable(const char *path)
{
	if (access(path, R_OK))
		err(EXIT_OWN_FAILURE, "%s", path);
	if (strpbrk(path, " :"))
		errx(EXIT_OWN_FAILURE, "LD_PRELOAD cannot hold a space or a colon, as in %s", path);
}

/* Last, behind any tools. */
static void preload(const char *path)
{
	check_preloadable(path);
	append("LD_PRELOAD", path);
}

static void set_joined(const char *variable, const char *first, const char *sign, const char *rest)
{
	char *value;

	if (asprintf(&value, "%s%s%s", first, *first && *rest ? sign : "", rest) < 0)
		err(EXIT_OWN_FAILURE, "%s", variable);
	set(variable, value);
	free(value);
}

/* The recorder comes first, to see who calls.  The program may change its folder. */
static void record(const char *path)
{
	const char *recorder = LAYER_DIR "/libfisched-record.so";
	char folder[PATH_MAX] = "";

	if (!*path)
		errx(EXIT_OWN_FAILURE, "--record needs the name of a file");
	if (*path != '/' && !getcwd(folder, sizeof(folder)))
		err(EXIT_OWN_FAILURE, "%s", path);
	check_preloadable(recorder);
	set_joined(RECORD_PATH, folder, "/", path);
	set_joined("LD_PRELOAD", recorder, ":", variable_or("LD_PRELOAD", ""));
}

/* The name of an ABI changes nothing, since the layer is chosen by the library that starts. */
static void use_mpi(const char *choice)
{
	char path[PATH_MAX];

	for (const struct abi *abi = abis; abi->name; abi++)
		if (!strcmp(abi->name, choice))
			return;
	if (!strchr(choice, '/'))
		errx(EXIT_OWN_FAILURE, "--mpi takes the path of a library, not '%s'", choice);
	if (!realpath(choice, path))
		err(EXIT_OWN_FAILURE, "%s", choice);
	if (!abi_of_library(path))
		errx(EXIT_OWN_FAILURE, "%s has the ABI of neither Open MPI, MPICH nor MPI 5", path);
	preload(path);
}

/* The file that execvp would run.  `file` has room for PATH_MAX bytes. */
static const char *find_program(const char *name, char *file)
{
	const char *folder = variable_or("PATH", "/bin:/usr/bin");
	struct stat status;

	for (; !strchr(name, '/'); folder++) {
		int length = (int)strcspn(folder, ":");

		snprintf(file, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
		if (!stat(file, &status) && S_ISREG(status.st_mode) && !access(file, X_OK))
			return file;
		folder += length;
		if (!*folder)
			break;
	}
	return name;
}

int main(int argc, char **argv)
{
	struct options options = { .until = 2 * MOST_SECONDS };
	char file[PATH_MAX], **command;

	parse_options(argc, argv, &options);
	command = argv + optind;
	if (!layer_is_disabled())
		preload(LAYER_DIR "/libfisched-preload.so");
	if (options.recording)
		record(options.recording);
	/* A program's own libfabric may load libinfinipath before anything of ours runs. */
	if (!layer_is_disabled() || options.recording)
		setenv("IPATH_NO_BACKTRACE", "1", 0);
	/* For a program that links a layer, with no run path.  That folder has nothing else. */
	append("LD_LIBRARY_PATH", LAYER_LINKS_DIR);
	if (options.mpi)
		use_mpi(options.mpi);
	/* A program with no dynamic loader ignores LD_PRELOAD, so it cannot tell for itself. */
	if (bypass_is_watched() && bypass_check_file(find_program(*command, file), false))
		return EXIT_OWN_FAILURE;
	execvp(*command, command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", *command);
}
