#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libraries.h"

static bool is_mpi(const char *name)
{
	return !fnmatch("libmpi?(ch|_abi).so*", name, FNM_EXTMATCH);
}

/* A line is "\tNAME => PATH (ADDRESS)" or "\tPATH (ADDRESS)". */
static void read_line(char *line, struct libraries *found)
{
	char *address = strrchr(line, '(');
	char *arrow = strstr(line, " => ");
	char *path = arrow ? arrow + strlen(" => ") : line + 1;
	char *slot = NULL;

	if (!address || address <= path)
		return;
	address[-1] = '\0';
	if (is_mpi(basename(path)))
		slot = found->mpi;
	else if (!fnmatch("libfabric.so*", basename(path), 0))
		slot = found->fabric;
	if (slot && !*slot)
		snprintf(slot, PATH_MAX, "%s", path);
}

/* What ldd does, without the shell that it runs in. */
static int start_loader(const char *file, int output, pid_t *pid)
{
	char *argv[] = { NULL, "--list", (char *)file, NULL };
	posix_spawn_file_actions_t actions;
	Dl_info loader;
	int error;

	if (!dladdr((void *)getauxval(AT_BASE), &loader))
		return -ENOEXEC;
	argv[0] = (char *)loader.dli_fname;

	error = posix_spawn_file_actions_init(&actions);
	if (error)
		return -error;
	error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (!error)
		error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
							 O_WRONLY, 0);
	if (!error)
		error = posix_spawn(pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return -error;
}

int find_libraries(const char *file, struct libraries *found)
{
	char line[PATH_MAX];
	int ends[2], ret;
	FILE *listing;
	pid_t pid = -1;

	if (pipe2(ends, O_CLOEXEC))
		return -errno;
	listing = fdopen(ends[0], "r");
	ret = listing ? start_loader(file, ends[1], &pid) : -ENOMEM;
	close(ends[1]);
	if (!ret) {
		while (fgets(line, sizeof(line), listing))
			read_line(line, found);
		waitpid(pid, NULL, 0);
	}
	if (listing)
		fclose(listing);
	else
		close(ends[0]);
	return ret;
}

/* Links are resolved, because a run path may be relative to the real file. */
char *find_program(const char *name)
{
	const char *folder = getenv("PATH");
	char file[PATH_MAX];
	struct stat status;

	if (strchr(name, '/'))
		return realpath(name, NULL);

	for (folder = folder ? folder : "/bin:/usr/bin";; folder++) {
		int length = (int)strcspn(folder, ":");

		snprintf(file, sizeof(file), "%.*s%s%s", length, folder, length ? "/" : "", name);
		if (!stat(file, &status) && S_ISREG(status.st_mode) && !access(file, X_OK))
			return realpath(file, NULL);
		folder += length;
		if (!*folder)
			return NULL;
	}
}
