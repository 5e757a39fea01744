/* A call after translation: checked, and in the bytes that an algorithm works on. */
#ifndef LAYER_TASK_H
#define LAYER_TASK_H

#include "util/mpi/runtime/comm.h"
#include "util/mpi/translate/reduction.h"
#include "util/mpi/translate/view.h"

struct fold;

struct task {
	struct fisched_coll coll;
	struct view in;
	struct view out;
	struct reduction reduction;
	struct fisched_neighbor *neighbors; /* the memory of coll's two lists */
	bool reads_output;
	bool writes_output;
};

/* Returns an error class.  The task must be freed either way. */
int task_translate(struct task *task, const struct call *call, struct comm *comm);
void task_free(struct task *task);

/*
 * In fold.c.  Turns a reduction into the gathering of its operands, for
 * fold_finish to reduce.  The fold is freed with free().  It may return LAYER_DECLINED.
 */
int fold_create(struct task *task, const struct comm *comm, struct fold **fold);
int fold_finish(const struct fold *fold, struct reduction *reduction);

#endif
