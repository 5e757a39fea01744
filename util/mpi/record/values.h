/*
 * Copies of the latest messages, which tell whether the program has changed what it sends on.
 * A hash could not tell that of a part, and memory outside a send may be gone.
 */
#ifndef RECORD_VALUES_H
#define RECORD_VALUES_H

#include "util/mpi/record/events.h"

struct buffer {
	void *start;
	int64_t count;
	MPI_Datatype type;
	MPI_Count size; /* of an element */
	struct location at;
};

/* `room` is the bytes that the copies may take. */
void values_open(size_t room);

/* False if the library will refuse the arguments. */
bool buffer_describe(struct buffer *buffer, void *start, int64_t count, MPI_Datatype type);

/* Adds an EVENT_WRITE for each part that is not as it was last received or sent. */
void values_note_send(const struct buffer *buffer);
/* The bytes of a receive that is not in the file are only forgotten. */
void values_note_receive(const struct buffer *buffer, uint64_t len, bool is_in_file);

#endif
