#include "bypass.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/mpi/runtime/attach.h"

static bool is_strict(void)
{
	return setting_is_on("FI_SCHED_MPI_STRICT", false);
}

bool bypass_is_watched(void)
{
	return !layer_is_disabled() &&
	       (is_strict() || setting_is_on("FI_SCHED_MPI_REPORT", false) ||
		setting_is_on("FI_SCHED_MPI_TIME_ONLY", false) ||
		getenv("FI_SCHED_MPI_REPORT_CSV") || getenv("FI_SCHED_RECORD"));
}

bool bypass_report(const char *format, ...)
{
	char cause[2 * PATH_MAX];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	fprintf(stderr, "fi_sched_mpi: %s the layer is bypassed: %s\n",
		is_strict() ? "FI_SCHED_MPI_STRICT fails the job, because" : "warning:", cause);
	return is_strict();
}

static bool is_program(const char *file, size_t size, bool dynamic)
{
	const ElfW(Ehdr) *header = (const void *)file;
	bool has_loader = false;

	if (size < sizeof(*header) || memcmp(header->e_ident, ELFMAG, SELFMAG) ||
	    header->e_phoff > size ||
	    header->e_phnum > (size - header->e_phoff) / sizeof(ElfW(Phdr)))
		return false;
	for (size_t i = 0; i < header->e_phnum; i++) {
		ElfW(Phdr) segment;

		memcpy(&segment, file + header->e_phoff + i * sizeof(segment), sizeof(segment));
		has_loader |= segment.p_type == PT_INTERP;
	}
	return has_loader == dynamic;
}

/* A stripped program has no symbols, but it has the libraries' texts for a failed MPI_Init. */
static bool holds_mpi(const char *file, size_t size)
{
	/* In two parts, or this program would hold them too. */
	static const char *volatile const texts[][2] = {
		{ "MPII_", "Init_thread" },
		{ "MPIR_", "Init_thread" },
		{ "ompi_", "mpi_init: " },
	};

	for (size_t i = 0; i < sizeof(texts) / sizeof(*texts); i++) {
		char text[32];
		int len = snprintf(text, sizeof(text), "%s%s", texts[i][0], texts[i][1]);

		if (memmem(file, size, text, len))
			return true;
	}
	return false;
}

bool bypass_check_file(const char *path, bool dynamic)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *file = MAP_FAILED;
	struct stat status;
	bool found;

	if (fd < 0)
		return false;
	if (!fstat(fd, &status))
		file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (file == MAP_FAILED)
		return false;
	found = is_program(file, status.st_size, dynamic) && holds_mpi(file, status.st_size);
	munmap(file, status.st_size);
	return found && bypass_report("%s is linked statically to MPI",
				      dynamic ? program_invocation_name : path);
}
