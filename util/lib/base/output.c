#include "util/lib/base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_is_special(const char *path)
{
	struct stat file, stream;

	if (stat(path, &file))
		return false;
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!fstat(fd, &stream) && stream.st_dev == file.st_dev &&
		    stream.st_ino == file.st_ino)
			return true;
	}
	return !S_ISREG(file.st_mode);
}

int output_open(struct output *output, const char *path)
{
	bool is_special = output_is_special(path);
	int err;

	*output = (struct output){ .path = is_special ? NULL : realpath(path, NULL) };
	if (!output->path && !(output->path = strdup(path)))
		return ENOMEM;
	if (!is_special && asprintf(&output->partial, "%s" OUTPUT_SUFFIX, output->path) < 0) {
		free(output->path);
		return ENOMEM;
	}
	output->file = is_special ? fopen(path, "ae") : fopen(output->partial, "we");
	if (output->file)
		return 0;
	err = errno;
	free(output->path);
	free(output->partial);
	return err;
}

int output_open_anew(struct output *output, const char *path)
{
	int err = output_open(output, path);

	if (!err && output->partial)
		unlink(output->path);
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
