/* Checks a job, and words the faults that lie in one operation or one message. */
#include <inttypes.h>
#include <stdarg.h>

#include "util/analysis/check/faults.h"
#include "util/lib/base/array.h"

bool fault_begin(struct faults *faults, uint32_t op, const char *format, ...)
{
	va_list args;

	if (faults_full(faults))
		return false;
	faults->count++;
	if (!faults->out)
		return false;
	job_print_site(faults->job, op, faults->out);
	va_start(args, format);
	vfprintf(faults->out, format, args);
	va_end(args);
	return true;
}

void fault_end(const struct faults *faults, uint32_t other)
{
	job_print_ref(faults->job, other, faults->out);
	fputc('\n', faults->out);
}

static bool overlap_in_part(struct fisched_place a, struct fisched_place b, uint64_t len)
{
	return a.buffer && a.buffer == b.buffer && a.offset != b.offset &&
	       (uint64_t)llabs(a.offset - b.offset) < len;
}

static void check_op(struct faults *faults, uint32_t i)
{
	const struct fisched_job *job = faults->job;
	const struct fisched_op *op = &job->ops[i].op;
	const uint32_t sends[] = { faults->matching->partner[i], faults->matching->alternate[i] };
	const char *wrong = reduction_fault(op);

	if (wrong)
		fault_begin(faults, i, "bad reduction: %s\n", wrong);
	if (overlap_in_part(op->dst, op->src, op->len) ||
	    overlap_in_part(op->dst, op->left, op->len))
		fault_begin(faults, i, "race: its output overlaps an input in part\n");

	for (size_t s = 0; op->kind == FISCHED_RECV && s < countof(sends); s++) {
		if (sends[s] == JOB_NONE || job->ops[sends[s]].op.len == op->len)
			continue;
		if (fault_begin(faults, i,
				"size mismatch: the receive of %" PRIu64 " bytes %s %" PRIu64
				" from ",
				op->len, s ? "may get" : "gets", job->ops[sends[s]].op.len))
			fault_end(faults, sends[s]);
		break;
	}
}

int job_check(const struct fisched_job *job, const struct matching *matching, FILE *report)
{
	struct faults faults = { .job = job, .matching = matching, .out = report };
	int ret = find_hangs(&faults);

	for (uint32_t i = 0; i < job->num_ops && !ret; i++)
		check_op(&faults, i);
	if (!ret && matching->complete)
		ret = find_races(&faults, NULL);
	if (report && faults_full(&faults))
		fprintf(report, "stopped after %u faults\n", faults.count);
	return ret ? ret : faults.count > 0;
}

int fisched_job_check(const struct fisched_job *job, FILE *report)
{
	struct matching *matching;
	int ret = matching_create(job, &matching);

	if (!ret)
		ret = job_check(job, matching, report);
	matching_free(matching);
	return ret;
}
