/* libfabric's log, under the name fisched.  It is silent until libfabric has been initialised. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include <rdma/fi_errno.h>
#include <rdma/providers/fi_log.h>

/* Also the owner of libfisched's parameters, whose variables are then FI_FISCHED_*. */
extern struct fi_provider fisched_prov;

void fisched_log(enum fi_log_level level, const char *func, int line, const char *format, ...)
	__attribute__((cold, format(printf, 4, 5)));

#define fisched_warn(...) fisched_log(FI_LOG_WARN, __func__, __LINE__, __VA_ARGS__)
#define fisched_info(...) fisched_log(FI_LOG_INFO, __func__, __LINE__, __VA_ARGS__)

/* Logs why a call is refused, and is the value for it to return. */
#define fisched_refuse(err, ...) (fisched_warn(__VA_ARGS__), -(err))

#endif
