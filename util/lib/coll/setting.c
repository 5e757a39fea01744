/* FI_SCHED_COLL_ALGORITHM, a list such as "allreduce=ring, bcast=knomial". */
#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "util/lib/base/log.h"
#include "util/lib/coll/algorithm.h"

#define VARIABLE "FI_SCHED_COLL_ALGORITHM"
#define SPACE " \t\r\n"
#define SEPARATORS SPACE ",;"
#define LIST_SIZE 256

static struct fi_provider owner = { .name = "sched" };

struct word {
	const char *text;
	int len;
};

/* libfabric drops the parameters that are defined before it starts, which fi_getparams does. */
static void define_parameter(void)
{
	struct fi_param *params = NULL;
	int count;

	if (!fi_getparams(&params, &count) && params)
		fi_freeparams(params);
	fi_param_define(&owner, "coll_algorithm", FI_PARAM_STRING,
			"Algorithms for collectives, such as allreduce=ring,bcast=knomial "
			"(default: chosen by size, ranks and hosts)");
}

static struct word take_word(const char **text)
{
	struct word word = { *text, (int)strcspn(*text, SEPARATORS "=") };

	*text += word.len;
	*text += strspn(*text, SPACE);
	return word;
}

static bool is_name(struct word word, const char *name)
{
	for (int i = 0; i < word.len; i++)
		if ((word.text[i] == '-' ? '_' : tolower((unsigned char)word.text[i])) != name[i])
			return false;
	return !name[word.len];
}

/* is_name, which also adds the name to a list for the message. */
static bool try_name(struct word word, const char *name, char tried[LIST_SIZE])
{
	size_t used = strlen(tried);

	snprintf(tried + used, LIST_SIZE - used, "%s%s", used ? ", " : "", name);
	return is_name(word, name);
}

static int force(struct fisched_layout *layout, struct word collective, struct word algorithm)
{
	char kinds[LIST_SIZE] = "", algorithms[LIST_SIZE] = "";
	enum fisched_coll_kind kind = 0;
	const char *name;

	while (kind < COLL_KINDS && !try_name(collective, fisched_coll_name(kind), kinds))
		kind++;
	if (kind == COLL_KINDS)
		return fisched_refuse(FI_EINVAL,
				      VARIABLE ": there is no collective \"%.*s\", only %s",
				      collective.len, collective.text, kinds);

	for (uint32_t i = 0; (name = fisched_coll_algorithm(kind, i)); i++) {
		if (try_name(algorithm, name, algorithms)) {
			layout->forced[kind] = coll_find(kind, name);
			return 0;
		}
	}
	return fisched_refuse(FI_EINVAL, VARIABLE ": %s has no algorithm \"%.*s\", only %s",
			      fisched_coll_name(kind), algorithm.len, algorithm.text, algorithms);
}

static int parse(struct fisched_layout *layout, const char *text)
{
	int ret = 0;

	while (!ret && *(text += strspn(text, SEPARATORS))) {
		struct word collective = take_word(&text);

		if (*text != '=')
			return fisched_refuse(FI_EINVAL,
					      VARIABLE ": \"%.*s\" is not collective=algorithm",
					      collective.len, collective.text);
		text += 1 + strspn(text + 1, SPACE);
		ret = force(layout, collective, take_word(&text));
	}
	return ret;
}

int coll_read_setting(struct fisched_layout *layout)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char *text;
	int ret;

	/* Starting libfabric loads every provider, which a program that only builds graphs is
	 * spared. */
	if (!getenv(VARIABLE))
		return 0;
	pthread_once(&once, define_parameter);
	ret = fi_param_get_str(&owner, "coll_algorithm", &text);
	return ret ? ret : parse(layout, text);
}
