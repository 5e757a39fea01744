#include "util/lib/coll/settings.h"

#include <pthread.h>
#include <stdio.h>

#include "util/lib/base/hash.h"
#include "util/lib/base/log.h"
#include "util/lib/coll/algorithm.h"
#include "util/lib/coll/rules.h"

#define ALGORITHM "FI_SCHED_COLL_ALGORITHM"
#define TUNING "FI_SCHED_COLL_TUNING"

static struct fi_provider owner = { .name = "sched" };

/* Kept, so that a file which is edited during a job cannot set its ranks at odds. */
static struct {
	pthread_mutex_t lock;
	char *list, *path; /* what the rules came from; NULL if there are none */
	struct coll_rules rules;
	uint64_t hashes[2]; /* by is_forced */
} kept = { .lock = PTHREAD_MUTEX_INITIALIZER };

static __attribute__((destructor)) void forget(void)
{
	free(kept.list);
	free(kept.path);
	kept.list = kept.path = NULL;
	kept.hashes[0] = kept.hashes[1] = 0;
	array_free(&kept.rules);
}

/* libfabric drops the parameters that are defined before it starts, which fi_getparams does. */
static void define_parameters(void)
{
	struct fi_param *params = NULL;
	int count;

	if (!fi_getparams(&params, &count) && params)
		fi_freeparams(params);
	fi_param_define(&owner, "coll_algorithm", FI_PARAM_STRING,
			"Algorithms for collectives, such as allreduce=ring,bcast=knomial "
			"(default: chosen by size, ranks and hosts)");
	fi_param_define(&owner, "coll_tuning", FI_PARAM_STRING,
			"A file of choices of algorithms, as from fi_sched_tune (default: none)");
}

static void hash_rules(void)
{
	array_for_each (rule, &kept.rules) {
		const char *name = rule->algorithm ? rule->algorithm->name : "";
		const struct coll_range ranges[] = { rule->ranks, rule->hosts, rule->bytes };
		uint64_t *hash = &kept.hashes[rule->is_forced];

		for (size_t i = 0; i < countof(ranges); i++)
			*hash = hash_mix(hash_mix(*hash + 1 + ranges[i].least) + ranges[i].most);
		*hash = hash_bytes(hash_mix(*hash + rule->kind), name, strlen(name));
	}
}

static int parse(const char *list, const char *path, struct coll_settings *settings)
{
	char cause[COLL_CAUSE_SIZE] = "out of memory";
	int ret = coll_parse_list(&kept.rules, list, cause);

	if (ret) {
		snprintf(settings->cause, sizeof(settings->cause), ALGORITHM ": %.900s", cause);
	} else if (*path && (ret = coll_parse_file(&kept.rules, path, cause))) {
		memcpy(settings->cause, cause, sizeof(cause));
		settings->file_is_bad = true;
	}
	return ret;
}

/* Under the lock. */
static int refresh(struct coll_settings *settings)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char *list = "", *path = "";
	int ret;

	settings->file_is_bad = false;
	strcpy(settings->cause, "out of memory");
	/* Starting libfabric loads every provider: spare a program that only builds graphs. */
	if (!getenv(ALGORITHM) && !getenv(TUNING)) {
		forget();
		return 0;
	}
	pthread_once(&once, define_parameters);
	if (getenv(ALGORITHM))
		fi_param_get_str(&owner, "coll_algorithm", &list);
	if (getenv(TUNING))
		fi_param_get_str(&owner, "coll_tuning", &path);
	if (kept.list && !strcmp(kept.list, list) && !strcmp(kept.path, path))
		return 0;

	forget();
	ret = parse(list, path, settings);
	if (!ret && (!(kept.list = strdup(list)) || !(kept.path = strdup(path))))
		ret = -FI_ENOMEM;
	if (ret) {
		forget();
		return fisched_refuse(-ret, "%s", settings->cause);
	}
	hash_rules();
	return 0;
}

int coll_read_settings(struct coll_settings *settings)
{
	int ret;

	pthread_mutex_lock(&kept.lock);
	ret = refresh(settings);
	settings->tuned_hash = kept.hashes[false];
	settings->forced_hash = kept.hashes[true];
	settings->hash = hash_mix(settings->forced_hash) + settings->tuned_hash;
	pthread_mutex_unlock(&kept.lock);
	return ret;
}

static void copy_rules(struct fisched_layout *layout)
{
	uint32_t hosts = layout->level == COLL_HOSTS ? layout->num_hosts : 1, count = 0;

	for (enum fisched_coll_kind kind = 0; kind < COLL_KINDS; kind++) {
		array_for_each (rule, &kept.rules) {
			if (rule->kind != kind || !coll_range_has(rule->ranks, layout->size) ||
			    !coll_range_has(rule->hosts, hosts))
				continue;
			layout->rules[count++] = *rule;
			layout->library_kinds |= (uint32_t)!rule->algorithm << kind;
		}
		layout->first_rule[kind + 1] = count;
	}
}

int coll_take_rules(struct fisched_layout *layout)
{
	struct coll_settings settings;
	int ret;

	pthread_mutex_lock(&kept.lock);
	ret = refresh(&settings);
	if (kept.rules.count && array_new(layout->rules, kept.rules.count))
		copy_rules(layout);
	else if (kept.rules.count)
		ret = -FI_ENOMEM;
	pthread_mutex_unlock(&kept.lock);
	return ret;
}
