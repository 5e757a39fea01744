/* What tests may ask the strict core.  Find strict_census with dlopen(RTLD_NOLOAD) and dlsym. */
#ifndef STRICT_CENSUS_H
#define STRICT_CENSUS_H

#include <stddef.h>

/* Of the whole process. */
struct strict_census {
	size_t registrations;  /* so far */
	size_t remote_regions; /* open now, with remote access */
	size_t remote_bytes;   /* the sum of their lengths */
};

__attribute__((visibility("default"))) void strict_census(struct strict_census *census);

#endif
