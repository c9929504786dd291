/* From the point of a spec to its sites in one binary. */
#pragma once

#include "dwarf/sites/listing.h"
#include "dwarf/vars/sdt.h"
#include "probe/resolve/target.h"
#include "probe/spec/spec.h"

struct located {
	struct target *target;
	char *command; /* that finds this target again, for hints */
	struct instances copies; /* empty unless the spec names functions */
	GPtrArray *listings; /* of struct listing, where it names lines */
	GPtrArray *sites; /* of struct site */
	GArray *markers; /* of struct marker, one for each site, where it names markers */
	GPtrArray *notes; /* warnings */
};

void locate_clear(struct located *located);
typedef struct located located;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(located, locate_clear)

/* Finds at least one site in `target`, or fails. */
bool locate_in(struct target *target, const struct query *query, const struct spec *spec,
	       struct located *located, GError **error);
/* The same, in whichever of the request's binaries has the point. */
bool locate_sites(struct targets *targets, const struct request *request, const struct spec *spec,
		  struct located *located, GError **error);
/* Only the listings that LINES names. */
bool locate_listings(struct targets *targets, const struct request *request,
		     const struct spec *spec, struct located *located, GError **error);
/* Only the copies of the function. */
bool locate_instances(struct targets *targets, const struct request *request,
		      const struct spec *spec, struct located *located, GError **error);

/* The ELF address of what a probe's definition calls `number`: a file offset, or where the kernel
 * runs. */
bool locate_address(const struct target *target, uint64_t number, uint64_t *address,
		    GError **error);
/* Says that the spec's line has no code, and which lines near it have. Returns false. */
bool locate_refuse_line(const struct listing *listing, const struct spec *spec, GError **error);
