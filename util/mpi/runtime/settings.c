#include "util/mpi/runtime/settings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rdma/providers/fi_prov.h>

#include "util/mpi/runtime/error.h"

struct settings settings;

static const struct {
	const char *name;
	const char *help;
	bool *on;
} switches[] = {
	{ "report", "Time the collectives, and print where they went at MPI_Finalize",
	  &settings.report },
	{ "time_only", "Leave all collectives to the MPI library, and report their times",
	  &settings.time_only },
	{ "strict", "Abort rather than hand a collective to the MPI library", &settings.strict },
	{ "host_buffers", "No buffer of a collective is in the memory of a GPU",
	  &settings.host_buffers },
	{ "over_tcp", "Use TCP between hosts, even those with an RDMA device", &settings.over_tcp },
};

static void define(void)
{
	for (size_t i = 0; i < countof(switches); i++)
		fi_param_define(&layer_prov, switches[i].name, FI_PARAM_BOOL, "%s (default: no)",
				switches[i].help);
	fi_param_define(&layer_prov, "report_csv", FI_PARAM_STRING,
			"A file for the table of the report, as CSV (default: none)");
	fi_param_define(&layer_prov, "start_timeout", FI_PARAM_STRING,
			"Seconds to wait for the other ranks as MPI starts, or 0 for ever "
			"(default: %d, and 1 more for every %d ranks)",
			START_SECONDS, RANKS_PER_START_SECOND);
}

static int read_switch(const char *name, bool *on)
{
	int value = 0;
	int ret = fi_param_get_bool(&layer_prov, name, &value);

	/* Whoever set it to something odd did not mean it to be off. */
	*on = value || (ret && ret != -FI_ENODATA);
	if (*on && (ret || value < 0))
		return error_set(MPI_ERR_ARG, "the setting %s takes 0 or 1", name);
	return MPI_SUCCESS;
}

static int read_timeout(void)
{
	char *text = NULL, *end;
	long seconds;

	settings.start_timeout = START_SECONDS + layer.world_size / RANKS_PER_START_SECOND;
	fi_param_get_str(&layer_prov, "start_timeout", &text);
	if (!text || !*text)
		return MPI_SUCCESS;
	seconds = strtol(text, &end, 10);
	if (*end || seconds < 0 || seconds > INT_MAX)
		return error_set(MPI_ERR_ARG,
				 "the setting start_timeout takes whole seconds, not \"%s\"", text);
	settings.start_timeout = (int)seconds;
	return MPI_SUCCESS;
}

/* The program may change its folder before the report is written. */
static void read_csv_path(void)
{
	char *path = NULL, *folder;

	fi_param_get_str(&layer_prov, "report_csv", &path);
	if (!path || !*path || settings.report_csv)
		return;
	folder = *path == '/' ? NULL : getcwd(NULL, 0);
	if (!folder || asprintf(&settings.report_csv, "%s/%s", folder, path) < 0)
		settings.report_csv = path;
	free(folder);
}

int settings_read(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int err;

	pthread_once(&once, define);
	err = read_timeout();
	for (size_t i = 0; i < countof(switches); i++)
		if (read_switch(switches[i].name, switches[i].on))
			err = MPI_ERR_ARG;
	settings.report |= settings.time_only;
	read_csv_path();
	return err;
}
