/* What a rank's process holds, and what can be done to it from outside. */
#ifndef TEST_PROCESS_H
#define TEST_PROCESS_H

#include "fabtests/endpoint/op.h"

#define NS_PER_MS 1000000ULL

struct usage {
	int64_t heap;	/* bytes that malloc has handed out */
	int64_t mapped; /* private writable bytes; 0 under a sanitizer, which maps its own */
	int descriptors;
	int threads;
	int shared_maps; /* of memfds and of /dev/shm */
};

struct usage usage_now(void);

/* Memory has grown by no more than that since. */
void usage_check_growth(const struct usage *before, int64_t bytes);

/* Every descriptor, thread and shared mapping that was made since is gone. */
void usage_check_returned(const struct usage *before);

/* How many of the file's lines hold the text; how many names the folder has. */
int count_lines(const char *path, const char *text);
int count_entries(const char *path);

/* Sets the limit on open files, as it binds an ordinary user. */
void limit_files(unsigned int count);

/* These return once the rank has stopped, or has been told to go on. */
void rank_stop(struct test *t, int rank);
void rank_resume(struct test *t, int rank);

/* Forks a child that keeps copies of this rank's sockets until the survivor has finished. */
void leave_child(struct test *t, int survivor);

/* Runs a shell command, and returns its exit status. */
int shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sets FI_OFI_SCHED_<name> for the domains that this rank opens from now on. */
void setting(const char *name, const char *value);

uint64_t elapsed_ms(uint64_t since_ns);

#endif /* TEST_PROCESS_H */
