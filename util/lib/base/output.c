#include "util/lib/base/output.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int output_open(struct output *output, const char *path)
{
	struct stat status;
	bool is_special = !stat(path, &status) && !S_ISREG(status.st_mode);
	int err;

	*output = (struct output){ .path = is_special ? NULL : realpath(path, NULL) };
	if (!output->path && !(output->path = strdup(path)))
		return ENOMEM;
	if (!is_special && asprintf(&output->partial, "%s" OUTPUT_SUFFIX, output->path) < 0) {
		free(output->path);
		return ENOMEM;
	}
	output->file = fopen(is_special ? path : output->partial, "we");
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
