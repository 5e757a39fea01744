#include "util/lib/base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The standard stream that the path leads to, or -1. */
static int stream_at(const char *path)
{
	struct stat file, stream;

	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && !stat(path, &file); fd++) {
		if (!fstat(fd, &stream) && stream.st_dev == file.st_dev &&
		    stream.st_ino == file.st_ino)
			return fd;
	}
	return -1;
}

bool output_is_special(const char *path)
{
	struct stat file;

	return !stat(path, &file) && (!S_ISREG(file.st_mode) || stream_at(path) >= 0);
}

void output_remove_older(const char *path)
{
	char *real = output_is_special(path) ? NULL : realpath(path, NULL);

	if (real)
		unlink(real);
	free(real);
}

int output_open(struct output *output, const char *path)
{
	bool is_special = output_is_special(path);
	int stream = stream_at(path), err;

	*output = (struct output){ .path = is_special ? NULL : realpath(path, NULL) };
	if (!output->path && !(output->path = strdup(path)))
		return ENOMEM;
	if (!is_special && asprintf(&output->partial, "%s" OUTPUT_SUFFIX, output->path) < 0) {
		free(output->path);
		return ENOMEM;
	}
	output->file = stream >= 0 ? fdopen(dup(stream), "w") :
				     fopen(is_special ? path : output->partial, "we");
	if (output->file)
		return 0;
	err = errno;
	free(output->path);
	free(output->partial);
	return err;
}

int output_close(struct output *output, int err)
{
	if (!err && (fflush(output->file) || ferror(output->file)))
		err = errno ? errno : EIO;
	if (fclose(output->file) && !err)
		err = errno;
	if (!err && output->partial && rename(output->partial, output->path))
		err = errno;
	if (err && output->partial)
		unlink(output->partial);
	free(output->path);
	free(output->partial);
	return err;
}
