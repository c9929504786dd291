#include "probe/spec/filter.h"

#include "dwarf/base/failure.h"

#include <fnmatch.h>
#include <string.h>

#define SPACES " \t\r\n"

struct filter {
	char joint; /* one of `!&|`, or 0 for a glob */
	char *glob;
	size_t fixed; /* how much of the glob is plain text */
	struct filter *left, *right;
};

void filter_free(struct filter *filter)
{
	if (!filter)
		return;
	filter_free(filter->left);
	filter_free(filter->right);
	g_free(filter->glob);
	g_free(filter);
}

static struct filter *node(struct filter contents)
{
	return g_memdup2(&contents, sizeof(contents));
}

static bool take(const char **at, char expected)
{
	*at += strspn(*at, SPACES);
	if (**at != expected)
		return false;
	(*at)++;
	return true;
}

static struct filter *read_glob(const char **at)
{
	const char *start = *at;

	for (; **at && !strchr("&|!()" SPACES, **at); (*at)++) {
		if (**at == '\\' && (*at)[1])
			(*at)++;
		else if (**at == '[' && strchr(*at, ']'))
			*at = strchr(*at, ']');
	}
	if (*at == start)
		return NULL;

	char *glob = g_strndup(start, *at - start);

	return node((struct filter){ .glob = glob, .fixed = strcspn(glob, "*?[\\") });
}

static struct filter *read_chain(const char **at, char joint, unsigned depth);

static struct filter *read_term(const char **at, unsigned depth)
{
	if (depth > FILTER_MAX_NESTING)
		return NULL;
	if (take(at, '!')) {
		struct filter *inner = read_term(at, depth + 1);

		return inner ? node((struct filter){ .joint = '!', .left = inner }) : NULL;
	}
	if (!take(at, '('))
		return read_glob(at);

	g_autoptr(filter) inner = read_chain(at, '|', depth + 1);

	return inner && take(at, ')') ? g_steal_pointer(&inner) : NULL;
}

static struct filter *read_chain(const char **at, char joint, unsigned depth)
{
	g_autoptr(filter) chain = NULL;

	do {
		struct filter *next =
			joint == '|' ? read_chain(at, '&', depth) : read_term(at, depth);

		if (!next)
			return NULL;
		chain = chain ? node((struct filter){
					.joint = joint, .left = chain, .right = next })
			      : next;
	} while (take(at, joint));
	return g_steal_pointer(&chain);
}

struct filter *filter_parse(const char *text, GError **error)
{
	const char *at = text;
	g_autoptr(filter) filter =
		strlen(text) <= FILTER_MAX_LENGTH ? read_chain(&at, '|', 0) : NULL;

	if (filter && !*at)
		return g_steal_pointer(&filter);
	g_set_error(error, FAILURE, FAILURE_USAGE,
		    "bad filter '%.200s', at character %zu\n"
		    "a filter is globs joined by ! & | ( ), of up to %d bytes and %d levels",
		    text, (size_t)(at - text) + 1, FILTER_MAX_LENGTH, FILTER_MAX_NESTING);
	return NULL;
}

static bool glob_matches(const struct filter *filter, const char *name)
{
	const char *rest = filter->glob + filter->fixed;

	/* -F asks this of every symbol, mostly with a plain prefix. */
	return strncmp(name, filter->glob, filter->fixed) == 0 &&
	       ((rest[0] == '*' && !rest[1]) || fnmatch(rest, name + filter->fixed, 0) == 0);
}

static bool evaluate(const struct filter *filter, const char *name, const char *qualified)
{
	switch (filter->joint) {
	case '!':
		return !evaluate(filter->left, name, qualified);
	case '&':
		return evaluate(filter->left, name, qualified) &&
		       evaluate(filter->right, name, qualified);
	case '|':
		return evaluate(filter->left, name, qualified) ||
		       evaluate(filter->right, name, qualified);
	default:
		return glob_matches(filter,
				    qualified && strchr(filter->glob, ':') ? qualified : name);
	}
}

bool filter_matches(const struct filter *filter, const char *name)
{
	return evaluate(filter, name, NULL);
}

bool filter_matches_event(const struct filter *filter, const char *group, const char *event)
{
	g_autofree char *qualified = g_strconcat(group, ":", event, NULL);

	return evaluate(filter, event, qualified);
}
