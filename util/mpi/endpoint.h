/* The layer's endpoint, layer.ep, and what it stands on.  Each int is an error class. */
#ifndef LAYER_ENDPOINT_H
#define LAYER_ENDPOINT_H

#include <netinet/in.h>

#include "layer.h"

union address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* Whatever it returns, endpoint_close may follow. */
int endpoint_open(union address *address);
/* Gives the next world rank its address. */
int endpoint_add_peer(const union address *address);
void endpoint_close(void);

/* In kallsyms.c: spares libfabric a slow file, on this thread. */
void kallsyms_hide(bool hide);

#endif
