/* A job as Graphviz DOT: each operation, or for a long recording each site. */
#include <inttypes.h>

#include "util/analysis/goal/draw.h"
#include "util/analysis/job/recording.h"
#include "util/lib/base/units.h"

#define MOST_RECORDED_OPS 200
#define MOST_SITES 40

static void draw_ops(const struct fisched_job *job, const struct matching *matching, FILE *out)
{
	for (uint32_t rank = 0; rank < job->num_ranks; rank++) {
		fprintf(out, "\tsubgraph cluster_%u {\n\t\tlabel=\"rank %u\";\n", rank, rank);
		for (uint32_t i = job->first_op[rank]; i < job->first_op[rank + 1]; i++) {
			fprintf(out, "\t\tn%u [fillcolor=\"%s\", label=\"", i,
				draw_colour(job->ops[i].op.kind));
			draw_op(job, i, true, out);
			fputs("\"];\n", out);
		}
		fputs("\t}\n", out);
	}
	for (uint32_t i = 0; i < job->num_ops; i++) {
		job_foreach (arc, &job->succs, i)
			fprintf(out, "\tn%u -> n%u%s;\n", i, arc->op,
				arc->started ? " [style=dotted]" : "");
		if (job->ops[i].op.kind == FISCHED_SEND && matching->partner[i] != JOB_NONE)
			fprintf(out, "\tn%u -> n%u [style=dashed, color=%s];\n", i,
				matching->partner[i],
				matching->alternate[i] == JOB_NONE ? "blue" : "red");
	}
}

struct traffic {
	uint64_t transfers, bytes;
	enum fisched_op_kind kind; /* for its colour */
	uint32_t place;		   /* among those that are drawn, plus 1 */
};

/* How often one site follows another on a rank, and sends to it. */
struct steps {
	uint64_t follows, messages;
};

/* Gives the busiest their places, and returns their number. */
static uint32_t choose_sites(const struct fisched_job *job, struct traffic *sites, uint32_t *chosen)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < job->num_ops; i++) {
		struct traffic *site = &sites[job->ops[i].site];

		if (!is_transfer(&job->ops[i].op) || !job->ops[i].site)
			continue;
		site->transfers++;
		site->bytes += job->ops[i].op.len;
		site->kind = job_channel(job, i).call ? FISCHED_REDUCE : job->ops[i].op.kind;
	}
	while (count < MOST_SITES) {
		uint32_t best = 0;

		for (uint32_t id = 1; id <= job->recording->sites.count; id++) {
			if (!sites[id].place && sites[id].transfers > sites[best].transfers)
				best = id;
		}
		if (!best)
			break;
		chosen[count] = best;
		sites[best].place = ++count;
	}
	return count;
}

static void draw_steps(const struct fisched_job *job, const struct matching *matching,
		       const struct traffic *sites, FILE *out)
{
	struct steps steps[MOST_SITES + 1][MOST_SITES + 1] = { 0 };

	for (uint32_t i = 0, last = 0; i < job->num_ops; i++) {
		uint32_t place = sites[job->ops[i].site].place, partner = matching->partner[i];

		if (i == job->first_op[job->ops[i].rank])
			last = 0;
		if (!is_transfer(&job->ops[i].op) || !place)
			continue;
		steps[last][place].follows += last != place;
		last = place;
		if (job->ops[i].op.kind == FISCHED_SEND && partner != JOB_NONE &&
		    !job_channel(job, i).call)
			steps[place][sites[job->ops[partner].site].place].messages++;
	}
	for (uint32_t from = 1; from <= MOST_SITES; from++) {
		for (uint32_t to = 1; to <= MOST_SITES; to++) {
			if (steps[from][to].follows)
				fprintf(out, "\ts%u -> s%u [label=%" PRIu64 "];\n", from, to,
					steps[from][to].follows);
			if (steps[from][to].messages)
				fprintf(out,
					"\ts%u -> s%u [style=dashed, color=blue, fontcolor=blue, "
					"label=%" PRIu64 "];\n",
					from, to, steps[from][to].messages);
		}
	}
}

static void draw_sites(const struct fisched_job *job, const struct matching *matching,
		       struct traffic *sites, FILE *out)
{
	uint32_t chosen[MOST_SITES], count = choose_sites(job, sites, chosen);

	fprintf(out,
		"\tlabel=\"The %u busiest of %u sites, over all ranks. Solid: what comes next. "
		"Dashed: messages.\";\n",
		count, job->recording->sites.count);
	for (uint32_t i = 0; i < count; i++) {
		const struct traffic *site = &sites[chosen[i]];

		fprintf(out, "\ts%u [fillcolor=\"%s\", label=\"", i + 1, draw_colour(site->kind));
		draw_site(job, chosen[i], true, out);
		fprintf(out, "\\n%" PRIu64 " transfers, %s\"];\n", site->transfers,
			units_bytes((double)site->bytes).text);
	}
	draw_steps(job, matching, sites, out);
}

int goal_draw_graph(const struct fisched_job *job, const struct matching *matching, FILE *out)
{
	struct traffic *sites = NULL;

	if (job->recording && job->num_ops > MOST_RECORDED_OPS &&
	    !array_new(sites, job->recording->sites.count))
		return -FI_ENOMEM;
	fputs("digraph schedule {\n\tnode [shape=box, style=filled, fontname=Helvetica];\n", out);
	if (sites)
		draw_sites(job, matching, sites, out);
	else
		draw_ops(job, matching, out);
	fputs("}\n", out);
	free(sites);
	return 0;
}
