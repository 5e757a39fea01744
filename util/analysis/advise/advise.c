/* Runs detection on each cluster, and adds up the repeats of what it finds. */
#include "util/analysis/advise/advise.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "util/analysis/advise/episodes.h"
#include "util/analysis/rewrite/estimate.h"
#include "util/lib/base/hash.h"
#include "util/lib/base/map.h"
#include "util/lib/base/units.h"

#define MOST_SITES 6

/* What the repeats of a collective have in common. */
struct likeness {
	uint32_t kind, ranks, comm_size;
	uint32_t site; /* any that sends */
};

struct finding {
	struct likeness is;
	uint64_t times;
	bool is_interleaved; /* with other messages, which a blocking call could hold up */
	int64_t least_len, most_len;
	uint64_t takes, saves; /* on the rank that gains most */
	uint32_t num_sites, sites[MOST_SITES];
};

struct pair {
	uint64_t first, second;
};

struct adviser {
	const struct fisched_job *job;
	const struct fisched_loggops *model;
	const struct host_model *hosts;
	struct cluster cluster;
	/* By operation: how much longer it makes its rank's simulated run.  NULL if that never
	 * ends. */
	uint64_t *delays;
	uint64_t finish;
	struct map likenesses; /* the index of a finding, plus 1 */
	ARRAY_OF(struct finding) findings;
	struct map estimates; /* the time before and after, by shape */
	struct map gains;     /* the time taken and saved, by finding and rank */
	struct map subsets;   /* a hash of the members, by site and rank */
	/* By site: it also sends what is in no collective, or to sets of ranks that overlap. */
	bool *is_irregular;
	struct pair spare; /* for want of memory */
	int error;
};

/* Valid until the next call. */
static struct pair *pair_at(struct adviser *a, struct map *map, const void *key, size_t len)
{
	struct pair *pair = map_at(map, key, len, sizeof(*pair));

	if (!pair)
		a->error = -FI_ENOMEM;
	return pair ? pair : &a->spare;
}

static void add_site(struct finding *finding, uint32_t site)
{
	uint32_t at = 0;

	while (at < finding->num_sites && finding->sites[at] != site)
		at++;
	if (at == finding->num_sites && at < MOST_SITES)
		finding->sites[finding->num_sites++] = site;
}

/* The root may send from another line than the ranks that forward: one common site is enough. */
static struct finding *finding_for(struct adviser *a, const struct slices *slices, uint32_t index)
{
	const struct found *found = slices->found;
	const struct collective *collective = &found->collectives[index];
	const struct slice *slice = &slices->of[index];
	struct likeness is = { collective->kind,
			       terms_get(&found->terms, collective->members).count,
			       a->cluster.comm_size, 0 };
	uint64_t id = 0;

	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t n = slice->first; n < slice->end; n++) {
			const struct job_op *op = &found->job->ops[slices->ops[n]];
			uint64_t *known;

			if (op->op.kind != FISCHED_SEND)
				continue;
			is.site = op->site;
			known = &pair_at(a, &a->likenesses, &is, sizeof(is))->first;
			id = id ? id : *known;
			*known = pass && !*known ? id : *known;
		}
		if (!id && array_append(&a->findings,
					(struct finding){ .is = is, .least_len = INT64_MAX }))
			id = a->findings.count;
	}
	if (!id)
		a->error = -FI_ENOMEM;
	return a->error ? NULL : &a->findings.items[id - 1];
}

/* Whether some rank starts another transfer between two of the slice's, which are sorted. */
static bool is_interleaved(const struct adviser *a, const struct slices *slices,
			   const struct slice *slice)
{
	const struct job_op *ops = slices->found->job->ops;

	for (uint32_t n = slice->first + 1; n < slice->end; n++) {
		const struct job_op *before = &ops[slices->ops[n - 1]], *op = &ops[slices->ops[n]];

		for (uint32_t i = before->line + 1; before->rank == op->rank && i < op->line; i++) {
			if (is_transfer(&a->job->ops[i].op))
				return true;
		}
	}
	return false;
}

static const struct fisched_loggops *model_for(const struct adviser *a)
{
	uint32_t per_host = a->hosts->ranks;

	array_for_each (rank, &a->cluster.ranks) {
		if (!per_host || *rank / per_host != *a->cluster.ranks.items / per_host)
			return a->model;
	}
	return &a->hosts->local;
}

/* Repeats of one shape are simulated once. */
static struct pair estimate(struct adviser *a, struct slices *slices, uint32_t index,
			    const struct finding *finding)
{
	const struct collective *collective = &slices->found->collectives[index];
	const struct fisched_loggops *model = model_for(a);
	const struct slice *slice = &slices->of[index];
	const uint64_t shape[] = { finding - a->findings.items, collective->len, collective->root,
				   slice->end - slice->first, model == a->model };
	uint32_t known = a->estimates.keys.count;
	struct pair *times = pair_at(a, &a->estimates, shape, sizeof(shape));

	if (a->estimates.keys.count > known) {
		a->error = estimate_slice(slices, index, model);
		*times = (struct pair){ slice->before, slice->after };
	}
	return *times;
}

/* Lists them, as ranks of the recording, in found->ranks, and returns a hash of that. */
static uint64_t list_members(const struct adviser *a, struct found *found, uint32_t members)
{
	uint32_t *ranks = found->ranks, last;
	uint64_t hash = 0;

	for (uint32_t member = terms_next(&found->terms, members, 0, &last); member != JOB_NONE;
	     member = terms_next(&found->terms, members, member + 1, &last)) {
		*ranks = a->cluster.ranks.items[member];
		hash += hash_mix(*ranks++ + 1);
	}
	return hash | 1;
}

static void note_subset(struct adviser *a, const struct finding *finding, const uint32_t *ranks,
			uint64_t members)
{
	for (uint32_t i = 0; i < finding->is.ranks * finding->num_sites; i++) {
		const uint32_t key[] = { finding->sites[i % finding->num_sites],
					 ranks[i / finding->num_sites] };
		struct pair *seen = pair_at(a, &a->subsets, key, sizeof(key));

		a->is_irregular[key[0]] |= seen->first && seen->first != members;
		seen->first = members;
	}
}

/* Repeats may overlap, so none counts for more than it delays a rank.  The slice is sorted. */
static void note_times(struct adviser *a, struct finding *finding, const struct slices *slices,
		       const struct slice *slice, struct pair times)
{
	const struct job_op *ops = slices->found->job->ops;

	for (uint32_t n = slice->first; n < slice->end;) {
		uint32_t rank = ops[slices->ops[n]].rank;
		const uint32_t key[] = { finding - a->findings.items,
					 a->cluster.ranks.items[rank] };
		struct pair *sums = pair_at(a, &a->gains, key, sizeof(key));
		uint64_t takes = 0;

		for (; n < slice->end && ops[slices->ops[n]].rank == rank; n++)
			takes += a->delays ? a->delays[ops[slices->ops[n]].line] : times.first;
		takes = MIN(takes, times.first);
		sums->first += takes;
		sums->second += takes - MIN(takes, times.second);
		finding->takes = MAX(finding->takes, sums->first);
		finding->saves = MAX(finding->saves, sums->second);
	}
}

static void note_collective(struct adviser *a, struct slices *slices, uint32_t index)
{
	struct found *found = slices->found;
	const struct collective *collective = &found->collectives[index];
	const struct slice *slice = &slices->of[index];
	uint64_t members = list_members(a, found, collective->members);
	struct finding *finding = finding_for(a, slices, index);

	if (!finding)
		return;
	qsort(&slices->ops[slice->first], slice->end - slice->first, sizeof(uint32_t),
	      index_compare);
	for (uint32_t n = slice->first; n < slice->end; n++)
		add_site(finding, found->job->ops[slices->ops[n]].site);
	if (finding->is.ranks < finding->is.comm_size)
		note_subset(a, finding, found->ranks, members);
	finding->is_interleaved |= is_interleaved(a, slices, slice);
	finding->times++;
	finding->least_len = MIN(finding->least_len, collective->len);
	finding->most_len = MAX(finding->most_len, collective->len);
	note_times(a, finding, slices, slice, estimate(a, slices, index, finding));
}

/* False if it has a fault, such as a message that does not fit its receive. */
static bool analyse_cluster(struct adviser *a)
{
	const struct fisched_job *job = a->cluster.job;
	struct slices slices = { 0 };
	struct found found;
	int ret = found_init(&found, job, NULL);

	if (!ret)
		ret = slices_init(&slices, &found);
	for (uint32_t i = 0; !ret && !a->error && i < found.num_collectives; i++) {
		if (!slices.of[i].obstacle)
			note_collective(a, &slices, i);
	}
	for (uint32_t i = 0; !ret && i < job->num_ops; i++)
		a->is_irregular[job->ops[i].site] |= slices.owner[i] == JOB_NONE;
	slices_free(&slices);
	found_free(&found);
	if (ret && ret != -FI_EINVAL)
		a->error = ret;
	return !ret;
}

/* A part of a communicator may be what is left of a near miss, or a rank's neighbours. */
static bool is_sound(const struct adviser *a, const struct finding *finding)
{
	for (uint32_t i = 0; finding->is.ranks < finding->is.comm_size && i < finding->num_sites;
	     i++) {
		if (a->is_irregular[finding->sites[i]])
			return false;
	}
	return true;
}

static void print_finding(const struct adviser *a, const struct finding *finding, FILE *out)
{
	const char *name = fisched_coll_name(finding->is.kind);

	fputs(name, out);
	if (finding->is.kind != FISCHED_BARRIER)
		fprintf(out, " bytes=%" PRId64, finding->least_len);
	if (finding->least_len < finding->most_len)
		fprintf(out, "-%" PRId64, finding->most_len);
	fprintf(out, " ranks=%u times=%" PRIu64 "\n", finding->is.ranks, finding->times);
	for (uint32_t i = 0; i < finding->num_sites; i++) {
		struct site site = job_site(a->job, finding->sites[i]);

		if (finding->sites[i])
			fprintf(out, "  %s in %s\n", table_key(&a->job->names, site.function),
				table_key(&a->job->names, site.place));
	}
	if (finding->is_interleaved)
		fprintf(out, "  MPI_I%s (other messages come between)", name);
	else
		fprintf(out, "  MPI_%c%s", toupper(*name), name + 1);
	if (finding->is.ranks < finding->is.comm_size)
		fprintf(out, ", on a communicator of those %u of %u ranks,", finding->is.ranks,
			finding->is.comm_size);
	if (finding->saves)
		fprintf(out, " would save %s of", units_time((double)finding->saves).text);
	else
		fputs(" would be no faster than", out);
	fprintf(out, " the %s that these take", units_time((double)finding->takes).text);
	if (a->finish && finding->saves > a->finish / 1000)
		fprintf(out, ", %.1f%% of the run",
			100 * (double)finding->saves / (double)a->finish);
	fputc('\n', out);
}

static int compare_gains(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	if (a->saves != b->saves)
		return COMPARE(b->saves, a->saves);
	return a->takes != b->takes ? COMPARE(b->takes, a->takes) : memcmp(a, b, sizeof(a->is));
}

static void print_findings(struct adviser *a, FILE *out)
{
	bool has_any = false;

	if (a->findings.count)
		qsort(a->findings.items, a->findings.count, sizeof(struct finding), compare_gains);
	array_for_each (finding, &a->findings) {
		if (is_sound(a, finding))
			print_finding(a, finding, out);
		has_any |= is_sound(a, finding);
	}
	if (!has_any)
		fputs("none\n", out);
	if (a->job->num_ranks < 3)
		fputs("note: a collective shows only among three ranks or more\n", out);
}

static int compare_ends(const void *left, const void *right, void *arg)
{
	const struct op_times *times = arg;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return times[a].done != times[b].done ? COMPARE(times[a].done, times[b].done) :
						COMPARE(a, b);
}

/* Each operation answers for the time since the last one of its rank ended. */
static void share_time(struct adviser *a, struct op_times *times, uint32_t *order, uint32_t rank)
{
	uint32_t first = a->job->first_op[rank], count = a->job->first_op[rank + 1] - first;

	for (uint32_t n = 0; n < count; n++)
		order[n] = first + n;
	qsort_r(order, count, sizeof(*order), compare_ends, times);
	for (uint32_t n = 0; n < count; n++)
		a->delays[order[n]] = times[order[n]].done - (n ? times[order[n - 1]].done : 0);
}

static int find_delays(struct adviser *a)
{
	const struct fisched_job *job = a->job;
	struct op_times *times;
	uint32_t *order = NULL;
	int ret = array_new(times, job->num_ops) ?
			  job_simulate(job, a->model, a->hosts, times, &a->finish) :
			  -FI_ENOMEM;

	if (!ret && (!array_new(order, job->num_ops) || !array_new(a->delays, job->num_ops)))
		ret = -FI_ENOMEM;
	for (uint32_t rank = 0; !ret && rank < job->num_ranks; rank++)
		share_time(a, times, order, rank);
	free(order);
	free(times);
	a->finish = ret ? 0 : a->finish;
	return ret == -FI_ENOMEM ? ret : 0;
}

int job_advise(const struct fisched_job *job, const struct fisched_loggops *model,
	       const struct host_model *hosts, FILE *out)
{
	struct adviser a = { .job = job, .model = model, .hosts = hosts };
	struct episodes episodes = { 0 };

	a.error = find_delays(&a);
	if (!a.error)
		a.error = episodes_init(&episodes, job);
	if (!array_new(a.is_irregular, job->recording->sites.count))
		a.error = -FI_ENOMEM;
	for (uint32_t first = 0; first < job->num_ops && !a.error; first++) {
		if (!episodes.is_first[first])
			continue;
		a.error = cluster_load(&a.cluster, &episodes, first);
		if (a.cluster.job && analyse_cluster(&a))
			continue;
		for (uint32_t i = first; i != JOB_NONE; i = episodes.next[i])
			a.is_irregular[job->ops[i].site] = true;
	}
	if (!a.error)
		print_findings(&a, out);
	episodes_free(&episodes);
	cluster_free(&a.cluster);
	map_free(&a.likenesses);
	array_free(&a.findings);
	map_free(&a.estimates);
	map_free(&a.gains);
	map_free(&a.subsets);
	free(a.is_irregular);
	free(a.delays);
	return a.error;
}
