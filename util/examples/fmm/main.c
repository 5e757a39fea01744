/* Runs the same time steps as one graph and with barriers, in turns, and checks them. */
#include <errno.h>
#include <getopt.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fmm.h"

#define TOLERANCE 1e-6
#define TIME_LIMIT 600

enum {
	RANKS,
	THREADS,
	COUNT,
	LEVELS,
	TERMS,
	STEPS,
	SETTINGS
};

static struct setting {
	const char *option;
	const char *meaning;
	uint64_t value, min, max;
	char letter;
} settings[SETTINGS] = {
	[RANKS] = { "--ranks", "processes to start", 2, 1, LAUNCH_MAX_RANKS, 'n' },
	[THREADS] = { "--threads", "in each; 0 shares out the CPUs", 0, 0, 1024, 't' },
	[COUNT] = { "--particles", "in all", 20000, 2, 1000000, 'N' },
	[LEVELS] = { "--levels", "below the root of the tree", 5, TOP_LEVEL, MAX_LEVEL, 'l' },
	[TERMS] = { "--terms", "in each expansion", 24, 1, MAX_TERMS, 'e' },
	[STEPS] = { "--steps", "time steps", 10, 1, 10000, 's' },
};

struct solver {
	struct tree tree;
	struct flow *phases[KINDS];
	int num_phases;
	uint64_t ns;
};

static void solver_open(struct solver *solver, struct launch_fabric *fab, int num_phases)
{
	struct tree *tree = &solver->tree;
	unsigned short seed[3] = { 1, 2, 3 };

	*solver = (struct solver){ .num_phases = num_phases };
	tree_init(tree, fab->job, settings[LEVELS].value, settings[TERMS].value,
		  settings[COUNT].value);
	for (uint64_t i = 0; i < settings[COUNT].value; i++) {
		double x = erand48(seed), y = erand48(seed);
		struct particle particle = { x + y * I, 2 * erand48(seed) - 1 };
		struct item leaf = { PARTICLES, tree->depth, leaf_at(tree, particle.z) };

		if (owner_of(tree, leaf) == launch_rank(fab->job))
			LAUNCH_MUST(fab->job, place_particle(tree, leaf.box, particle));
	}
	for (int i = 0; i < num_phases; i++)
		solver->phases[i] = flow_open(fab, tree, i, num_phases == 1 ? KINDS - 1 : i);
}

static void solver_close(struct solver *solver)
{
	for (int i = 0; i < solver->num_phases; i++)
		flow_close(solver->phases[i]);
	tree_free(&solver->tree);
}

static void keep_moving(void *cq)
{
	fi_cq_read(cq, NULL, 0);
}

static void solver_step(struct solver *solver, struct launch_fabric *fab, unsigned int step)
{
	uint64_t start = launch_now_ns();

	/* The last barrier is there for the clock alone. */
	for (int i = 0; i < solver->num_phases; i++) {
		flow_run(solver->phases[i], step, settings[THREADS].value);
		launch_barrier_polling(fab->job, keep_moving, fab->cq);
	}
	/* Step 0 has the first contact between the ranks, and moves nothing. */
	if (step)
		solver->ns += launch_now_ns() - start;
}

static bool same_fields(const struct tree *a, const struct tree *b)
{
	return !memcmp(a->values[FIELD][a->depth], b->values[FIELD][b->depth],
		       boxes_at(a->depth) * a->value_size[FIELD]);
}

static void report(const struct launch_fabric *fab, const struct solver *dataflow,
		   const struct solver *barriers, struct errors errors)
{
	struct flow_counts counts = flow_counts(dataflow->phases[0]);
	double ms = 1e-6 / settings[STEPS].value;

	printf("%d particles on %d levels, %d terms: %d processes of %d threads over %s\n",
	       (int)settings[COUNT].value, (int)settings[LEVELS].value, (int)settings[TERMS].value,
	       launch_size(fab->job), (int)settings[THREADS].value,
	       fab->info->fabric_attr->prov_name);
	printf("Rank 0 has %zu tasks a step, and sends %zu boxes in %zu messages\n", counts.tasks,
	       counts.boxes, counts.messages);
	printf("One graph:               %8.3f ms a step\n", dataflow->ns * ms);
	printf("Barriers between phases: %8.3f ms a step\n", barriers->ns * ms);
	printf("Error against the direct sum after %d steps: potential %.2e, field %.2e\n",
	       (int)settings[STEPS].value, errors.potential, errors.gradient);
	fflush(stdout);
}

static bool solve(struct launch_fabric *fab)
{
	struct solver dataflow, barriers;
	struct errors errors;
	bool accurate, same;

	solver_open(&dataflow, fab, 1);
	solver_open(&barriers, fab, KINDS);
	for (unsigned int step = 0; step <= settings[STEPS].value; step++) {
		solver_step(&dataflow, fab, step);
		solver_step(&barriers, fab, step);
	}

	same = same_fields(&dataflow.tree, &barriers.tree);
	if (!same)
		launch_warn(fab->job, "the two versions give different bits");
	errors = compare_with_direct_sum(&dataflow.tree, settings[COUNT].value);
	accurate = errors.potential <= TOLERANCE && errors.gradient <= TOLERANCE;
	if (launch_rank(fab->job) == 0) {
		report(fab, &dataflow, &barriers, errors);
		if (!accurate)
			launch_warn(NULL, "the error is above %g: use more --terms", TOLERANCE);
	}
	solver_close(&dataflow);
	solver_close(&barriers);
	return same && accurate;
}

static int rank_main(struct launch_job *job, void *provider)
{
	struct launch_fabric_attr attr;
	struct launch_fabric fab;
	bool right;

	LAUNCH_MUST(job, launch_fabric_attr_init(&attr, provider, FI_TAGGED | FI_SCHEDULE));
	attr.hints->domain_attr->threading = FI_THREAD_SAFE;
	LAUNCH_MUST(job, launch_fabric_open(job, &attr, &fab));
	launch_fabric_attr_free(&attr);

	if (!settings[THREADS].value)
		settings[THREADS].value = (omp_get_num_procs() - 1) / launch_size(job) + 1;
	right = solve(&fab);

	launch_barrier(job);
	return launch_fabric_close(&fab) || !right ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int usage(FILE *to, int status, const struct setting *defaults)
{
	fprintf(to, "Usage: %s [OPTION]...\n", program_invocation_short_name);
	for (const struct setting *s = defaults; s < defaults + SETTINGS; s++)
		fprintf(to, "  -%c, %-11s N     %s (default %d)\n", s->letter, s->option,
			s->meaning, (int)s->value);
	fprintf(to, "  -p, --provider  NAME  such as tcp or sockets (default: the fastest)\n"
		    "  -h, --help            print this text\n");
	return status;
}

static bool set(int letter, const char *text)
{
	for (struct setting *s = settings; s < settings + SETTINGS; s++)
		if (s->letter == letter)
			return launch_parse_number(s->option, text, s->min, s->max, &s->value);
	return false;
}

int main(int argc, char **argv)
{
	struct option options[SETTINGS + 3] = { { "provider", required_argument, NULL, 'p' },
						{ "help", no_argument, NULL, 'h' } };
	struct setting defaults[SETTINGS];
	char *provider = NULL;
	int option;

	memcpy(defaults, settings, sizeof(defaults));
	for (int i = 0; i < SETTINGS; i++)
		options[i + 2] = (struct option){ settings[i].option + 2, required_argument, NULL,
						  settings[i].letter };
	while ((option = getopt_long(argc, argv, "n:t:N:l:e:s:p:h", options, NULL)) != -1) {
		if (option == 'h')
			return usage(stdout, EXIT_SUCCESS, defaults);
		if (option == 'p')
			provider = optarg;
		else if (!set(option, optarg))
			return usage(stderr, LAUNCH_EXIT_USAGE, defaults);
	}
	if (optind < argc) {
		launch_warn(NULL, "unexpected argument '%s'", argv[optind]);
		return usage(stderr, LAUNCH_EXIT_USAGE, defaults);
	}
	return launch_run(
		&(struct launch_attr){ .ranks = (int)settings[RANKS].value, .timeout = TIME_LIMIT },
		rank_main, provider);
}
