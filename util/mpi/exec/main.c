/* fi_sched_exec: runs a program with the MPI layer preloaded. */
#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libraries.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

/* As env and timeout have them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

static const struct mpi {
	const char *name;
	const char *layer;
	const char *rank_variable; /* which its launcher sets */
	const char *soname;	   /* that the layer was linked to; empty if it was not built */
	const char *files;	   /* the names of the libraries with its ABI, as a pattern */
	const char *usual_file;	   /* in an installation from its makers' sources */
	const char *stand_in;	   /* an empty library under that soname */
} mpis[] = {
	{ "openmpi", LAYER_DIR "/libfisched-openmpi.so.0", "OMPI_COMM_WORLD_RANK", OPENMPI_SONAME,
	  "libmpi.so.40?(.*)", "libmpi.so.40", NULL },
	{ "mpich", LAYER_DIR "/libfisched-mpich.so.0", "PMI_RANK", MPICH_SONAME,
	  "libmpi?(ch).so.12?(.*)", "libmpi.so.12", STAND_IN_DIR "/mpich-stand-in.so" },
};

static void usage(FILE *out)
{
	fputs("Usage: mpirun ... fi_sched_exec [OPTION]... PROGRAM [ARGUMENT]...\n"
	      "Run an MPI program with its collectives as libfabric schedules.\n"
	      "\n"
	      "  -m, --mpi=MPI  openmpi, mpich, or the path of the program's MPI library\n"
	      "                 (default: the one it links, or else that of the launcher)\n"
	      "  -h, --help     print this help\n",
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

static const struct mpi *mpi_of_library(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(mpis); i++) {
		if (!fnmatch(mpis[i].files, basename(path), FNM_EXTMATCH))
			return &mpis[i];
	}
	errx(EXIT_OWN_FAILURE, "%s has the ABI of neither Open MPI nor MPICH", path);
}

static const struct mpi *mpi_of_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(mpis); i++) {
		if (!strcmp(mpis[i].name, name))
			return &mpis[i];
	}
	errx(EXIT_OWN_FAILURE, "--mpi takes openmpi, mpich or the path of a library, not '%s'",
	     name);
}

static const struct mpi *mpi_of_launcher(const char *program)
{
	for (size_t i = 0; i < ARRAY_SIZE(mpis); i++) {
		if (getenv(mpis[i].rank_variable))
			return &mpis[i];
	}
	errx(EXIT_OWN_FAILURE,
	     "ldd finds no MPI library for %s, and mpirun did not start it: use --mpi", program);
}

static void list_or_exit(const char *file, struct libraries *found)
{
	int ret = find_libraries(file, found);

	if (ret)
		errx(EXIT_OWN_FAILURE, "cannot list the libraries of %s: %s", file, strerror(-ret));
}

static bool use_library(const char *path, struct libraries *found)
{
	char resolved[PATH_MAX];

	if (!realpath(path, resolved))
		return false;
	memcpy(found->mpi, resolved, sizeof(resolved));
	list_or_exit(resolved, found);
	return true;
}

/* A program that loads MPI late needs the library that was installed with the launcher. */
static void use_library_of_launcher(const struct mpi *mpi, struct libraries *found)
{
	char launcher[PATH_MAX], path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/exe", getppid());
	if (!getenv(mpi->rank_variable) || !realpath(path, launcher))
		return;
	*basename(launcher) = '\0';
	snprintf(path, sizeof(path), "%s../lib/%s", launcher, mpi->usual_file);
	use_library(path, found);
}

static const struct mpi *choose_mpi(const char *choice, const char *program,
				    struct libraries *found)
{
	const struct mpi *linked = *found->mpi ? mpi_of_library(found->mpi) : NULL;
	const struct mpi *mpi;

	if (!choice)
		mpi = linked ? linked : mpi_of_launcher(program);
	else if (!strchr(choice, '/'))
		mpi = mpi_of_name(choice);
	else if (use_library(choice, found))
		mpi = mpi_of_library(found->mpi);
	else
		err(EXIT_OWN_FAILURE, "%s", choice);

	if (linked && linked != mpi)
		errx(EXIT_OWN_FAILURE, "%s is linked to %s, so it cannot run on %s", program,
		     linked->name, choice);
	if (!*mpi->soname)
		errx(EXIT_OWN_FAILURE, "built without the layer for %s: configure with --with-%s",
		     mpi->name, mpi->name);
	if (!*found->mpi)
		use_library_of_launcher(mpi, found);
	return mpi;
}

static bool is_listed(const char *list, const char *path)
{
	size_t length = strlen(path);

	for (const char *at = strstr(list, path); at; at = strstr(at + 1, path)) {
		if ((at == list || at[-1] == ':') && (!at[length] || at[length] == ':'))
			return true;
	}
	return false;
}

static void add_to_list(const char *variable, const char *path, bool first)
{
	const char *old = getenv(variable);
	char *joined = NULL;

	if (old && is_listed(old, path))
		return;
	if (old && *old && asprintf(&joined, "%s:%s", first ? path : old, first ? old : path) < 0)
		err(EXIT_OWN_FAILURE, "%s", variable);
	if (setenv(variable, joined ? joined : path, 1))
		err(EXIT_OWN_FAILURE, "%s", variable);
	free(joined);
}

/* The loader would only warn of a bad entry, and run the program without it. */
static void preload(const char *path, bool first)
{
	if (access(path, R_OK))
		err(EXIT_OWN_FAILURE, "%s", path);
	if (strpbrk(path, " :"))
		errx(EXIT_OWN_FAILURE, "LD_PRELOAD cannot hold a space or a colon, as in %s", path);
	add_to_list("LD_PRELOAD", path, first);
}

/*
 * The loader finds what a preloaded library needs before it finds what the program needs.  Left
 * alone, it would load the MPI and the libfabric that the layer was built with, beside or instead
 * of the program's own.  So those are preloaded too, and answer to their sonames.
 */
static void preload_all(const struct mpi *mpi, const struct libraries *found)
{
	preload(mpi->layer, true);
	if (*found->mpi) {
		preload(found->mpi, false);
		if (mpi->stand_in &&
		    strncmp(basename(found->mpi), mpi->soname, strlen(mpi->soname)))
			preload(mpi->stand_in, false);
	}
	if (*found->fabric)
		preload(found->fabric, false);
}

int main(int argc, char **argv)
{
	const char *choice = parse_options(argc, argv);
	char **command = argv + optind;
	char *file = find_program(*command);
	struct libraries found = { 0 };

	/* With no file to run, execvp names the cause. */
	if (file && !access(file, X_OK)) {
		list_or_exit(file, &found);
		preload_all(choose_mpi(choice, *command, &found), &found);
		add_to_list("FI_PROVIDER_PATH", PROVIDER_DIR, false);
		/* libfabric may link libinfinipath, which would take over six signals as it loads.
		 */
		setenv("IPATH_NO_BACKTRACE", "1", 0);
	}
	free(file);
	execvp(*command, command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "%s", *command);
}
