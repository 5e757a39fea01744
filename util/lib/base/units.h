/* Sizes and times for people to read.  The text lasts to the end of the caller's expression. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include <stdio.h>

struct units {
	char text[24];
};

/* `names` ends with NULL.  There are three digits or more, unless the value is whole. */
static inline struct units units_scale(double value, double step, const char *const *names)
{
	struct units units;
	int decimals;

	for (; value >= step && names[1]; names++)
		value /= step;
	decimals = value >= 100 || value == (double)(long)value ? 0 : value >= 10 ? 1 : 2;
	snprintf(units.text, sizeof(units.text), "%.*f %s", decimals, value, *names);
	return units;
}

static inline struct units units_bytes(double bytes)
{
	return units_scale(bytes, 1024,
			   (const char *const[]){ "B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL });
}

static inline struct units units_time(double nanoseconds)
{
	return units_scale(nanoseconds, 1000, (const char *const[]){ "ns", "us", "ms", "s", NULL });
}

#endif
