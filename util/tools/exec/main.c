/* fi_sched_exec: runs a program with the MPI layer preloaded. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/mpi/intercept/preload/abi.h"
#include "util/mpi/intercept/preload/bypass.h"
#include "util/mpi/runtime/attach.h"

/* As env and timeout have them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

static void usage(FILE *out)
{
	fputs("Usage: mpirun ... fi_sched_exec [OPTION]... PROGRAM [ARGUMENT]...\n"
	      "Run an MPI program with its collectives as libfabric schedules.\n"
	      "\n"
	      "  -m, --mpi=PATH  an MPI library to preload, for a program that would not find it\n"
	      "  -h, --help      print this help\n",
	      out);
}

/* Returns the argument of --mpi, or NULL. */
static const char *parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "mpi", required_argument, NULL, 'm' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *choice = NULL;
	int option;

	while ((option = getopt_long(argc, argv, "+m:h", options, NULL)) == 'm')
		choice = optarg;
	if (option == 'h') {
		usage(stdout);
		exit(EXIT_SUCCESS);
	}
	if (option != -1 || optind == argc) {
		usage(stderr);
		exit(EXIT_OWN_FAILURE);
	}
	return choice;
}

static void append(const char *variable, const char *path)
{
	if (!append_path(variable, path))
		err(EXIT_OWN_FAILURE, "%s", variable);
}

/* Last, behind any tools.  The loader would only warn of a bad entry, and run without it. */
static void preload(const char *path)
{
	if (access(path, R_OK))
		err(EXIT_OWN_FAILURE, "%s", path);
	if (strpbrk(path, " :"))
		errx(EXIT_OWN_FAILURE, "LD_PRELOAD cannot hold a space or a colon, as in %s", path);
	append("LD_PRELOAD", path);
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
	const char *choice = parse_options(argc, argv);
	char **command = argv + optind;
	char file[PATH_MAX];

	if (!layer_is_disabled()) {
		preload(LAYER_DIR "/libfisched-preload.so");
		/* A program's own libfabric may load libinfinipath before anything of ours runs. */
		setenv("IPATH_NO_BACKTRACE", "1", 0);
	}
	/* For a program that links a layer, with no run path.  That folder has nothing else. */
	append("LD_LIBRARY_PATH", LAYER_LINKS_DIR);
	if (choice)
		use_mpi(choice);
	/* A program with no dynamic loader ignores LD_PRELOAD, so it cannot tell for itself. */
	if (bypass_is_watched() && bypass_check_file(find_program(*command, file), false))
		return EXIT_OWN_FAILURE;
	execvp(*command, command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", *command);
}
