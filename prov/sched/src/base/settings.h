/* The FI_OFI_SCHED_* settings. */
#ifndef SCHED_SETTINGS_H
#define SCHED_SETTINGS_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct sched_settings {
	bool shm;
	bool progress_thread;
	cpu_set_t progress_affinity; /* empty if the thread is not pinned */
	uint64_t peer_timeout;	     /* 0 for never */
	bool peer_timeout_is_set;    /* by the user */
	uint64_t stall_report;	     /* 0 for never */
	const char *trace;	     /* points into the environment; NULL for none */
	size_t rma_from;
	bool log_frames;
};

void sched_settings_define(void);

/* This one setting, for fi_getinfo.  A bad value is left for fi_domain to report. */
bool sched_settings_want_thread(void);

/* A bad value is logged and refused, and reads as the default. */
int sched_settings_read(struct sched_settings *settings);

#endif
