/* The datatypes and ops of fi_atomic_send(3), an element at a time. */
#ifndef ANALYSIS_JOB_ARITHMETIC_H
#define ANALYSIS_JOB_ARITHMETIC_H

#include <stdbool.h>

#include <fisched/graph.h>

/* Their names in GOAL; NULL past the last. */
const char *datatype_name(unsigned int datatype);
const char *reduce_op_name(unsigned int op);

size_t datatype_size(enum fi_datatype datatype);
bool datatype_is_floating(enum fi_datatype datatype);

/* Whether the operation has a datatype and an op. */
static inline bool has_reduction(const struct fisched_op *op)
{
	return (op->flags & FISCHED_OP_REDUCING) ||
	       (op->kind == FISCHED_REDUCE && !(op->flags & FISCHED_OP_USER));
}

/* What is wrong with those, or NULL. */
const char *reduction_fault(const struct fisched_op *op);

/* out = left how->op right, over how->len bytes.  out may equal either operand. */
void reduce_elements(const struct fisched_op *how, unsigned char *out, const unsigned char *left,
		     const unsigned char *right);

/* Stores a small whole number as an element. */
void store_number(enum fi_datatype datatype, unsigned char *element, int number);

#endif /* ANALYSIS_JOB_ARITHMETIC_H */
