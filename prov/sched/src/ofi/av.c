#include "ofi/av.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "ofi/addon.h"
#include "ofi/ep.h"
#include "ofi/eq.h"

static struct sched_av *av_of(struct fid_av *fid)
{
	return container_of(fid, struct sched_av, fid);
}

static void tell_endpoints(struct sched_av *av, const struct sched_address *address, fi_addr_t addr,
			   sched_address_news *tell)
{
	sched_list_for_each (at, &av->domain->endpoints) {
		struct sched_ep *ep = container_of(at, struct sched_ep, in_domain);

		if (ep->av == av)
			tell(ep, address, addr);
	}
}

static int insert_one(struct sched_av *av, const void *name, fi_addr_t *fi_addr)
{
	struct sched_address address;

	if (!sched_av_takes_inet(av)) {
		if (!sched_address_read(&address, name) || !sched_address_is_wrapped(&address) ||
		    address.len != av->table.name_size)
			return sched_refuse(FI_LOG_AV, FI_EADDRNOTAVAIL,
					    "an address is not from fi_getname over this core");
	} else if (!sched_address_read(&address, name) || sched_address_is_wrapped(&address)) {
		return sched_refuse(FI_LOG_AV, FI_EADDRNOTAVAIL, "an address is not IPv4 or IPv6");
	}
	if (address.len > av->table.name_size)
		return sched_refuse(FI_LOG_AV, FI_EADDRNOTAVAIL,
				    "an address is IPv6, and the domain is IPv4");
	if (sched_address_is_blank(&address))
		return sched_refuse(FI_LOG_AV, FI_EADDRNOTAVAIL,
				    "an address names no host and no port");
	*fi_addr = sched_av_add(&av->table, &address);
	tell_endpoints(av, &address, *fi_addr, sched_ep_address_inserted);
	return 0;
}

static void remove_one(struct sched_av *av, fi_addr_t addr)
{
	struct sched_address address;

	if (sched_av_get(&av->table, addr, &address) && sched_av_drop(&av->table, addr))
		tell_endpoints(av, &address, addr, sched_ep_address_removed);
}

static int insert_all(struct sched_av *av, const char *addrs, size_t count, fi_addr_t *fi_addrs,
		      int *errors, void *context)
{
	struct fi_eq_entry event = { .fid = &av->fid.fid, .context = context };
	int inserted = 0;

	if (!sched_av_reserve(&av->table, count))
		return sched_refuse(FI_LOG_AV, FI_ENOMEM, "no memory for %zu addresses", count);
	for (size_t i = 0; i < count; i++) {
		fi_addr_t addr = FI_ADDR_NOTAVAIL;
		int ret = insert_one(av, addrs + i * av->table.name_size, &addr);

		inserted += !ret;
		if (fi_addrs)
			fi_addrs[i] = addr;
		if (errors)
			errors[i] = -ret;
		event.data = i;
		if (ret && av->is_async)
			sched_eq_report(av->eq, FI_AV_COMPLETE, &event, -ret);
	}
	if (!av->is_async)
		return inserted;
	event.data = (uint64_t)inserted;
	return sched_eq_report(av->eq, FI_AV_COMPLETE, &event, 0);
}

static int av_insert(struct fid_av *fid, const void *addrs, size_t count, fi_addr_t *fi_addrs,
		     uint64_t flags, void *context)
{
	struct sched_av *av = av_of(fid);
	int ret;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return sched_refuse(FI_LOG_AV, FI_EBADFLAGS, "unknown flags 0x%" PRIx64, flags);
	if ((count && !addrs) || (flags & FI_SYNC_ERR && (!context || av->is_async)))
		return sched_refuse(FI_LOG_AV, FI_EINVAL,
				    "no addresses, or no array for FI_SYNC_ERR");
	sched_engine_lock(&av->domain->engine);
	if (count > SCHED_MAX_PEERS - av->table.count)
		ret = sched_refuse(FI_LOG_AV, FI_E2BIG,
				   "%zu more addresses would pass the limit, %zu", count,
				   SCHED_MAX_PEERS);
	else if (av->is_async && !av->eq)
		ret = sched_refuse(FI_LOG_AV, FI_ENOEQ, "an AV with FI_EVENT needs an EQ");
	else
		ret = insert_all(av, addrs, count, fi_addrs, flags & FI_SYNC_ERR ? context : NULL,
				 context);
	sched_engine_note_activity(&av->domain->engine);
	sched_engine_unlock(&av->domain->engine);
	return ret;
}

static int av_remove(struct fid_av *fid, fi_addr_t *fi_addrs, size_t count, uint64_t flags)
{
	struct sched_av *av = av_of(fid);
	int ret = flags ? sched_refuse(FI_LOG_AV, FI_EINVAL, "fi_av_remove takes no flags") : 0;

	sched_engine_lock(&av->domain->engine);
	for (size_t i = 0; i < count && !ret; i++) {
		if (!sched_av_has(&av->table, fi_addrs[i]))
			ret = sched_refuse(FI_LOG_AV, FI_EINVAL,
					   "address %" PRIu64 " is not in the AV", fi_addrs[i]);
	}
	for (size_t i = 0; i < count && !ret; i++)
		remove_one(av, fi_addrs[i]);
	sched_engine_unlock(&av->domain->engine);
	return ret;
}

static int av_lookup(struct fid_av *fid, fi_addr_t fi_addr, void *addr, size_t *addrlen)
{
	struct sched_av *av = av_of(fid);
	struct sched_address address;
	bool found;

	sched_engine_lock(&av->domain->engine);
	found = sched_av_get(&av->table, fi_addr, &address);
	if (found) {
		sched_copy(addr, address.bytes, MIN(*addrlen, address.len));
		*addrlen = address.len;
	}
	sched_engine_unlock(&av->domain->engine);
	return found ? 0 :
		       sched_refuse(FI_LOG_AV, FI_EINVAL, "address %" PRIu64 " is not in the AV",
				    fi_addr);
}

static const char *av_straddr(struct fid_av *fid, const void *addr, char *buf, size_t *len)
{
	struct sched_address address;

	(void)fid;
	if (!sched_address_read(&address, addr))
		return NULL;
	*len = 1 + (size_t)snprintf(buf, *len, "%s://%s", sched_address_scheme(&address),
				    sched_address_str(&address));
	return buf;
}

static int av_set(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **set,
		  void *context)
{
	return sched_addon.av_set(av, attr, set, context);
}

static int av_bind(struct fid *fid, struct fid *bfid, uint64_t flags)
{
	struct sched_av *av = sched_av_of(fid);

	if (flags || av->eq || !sched_eq_of(bfid))
		return sched_refuse(FI_LOG_AV, FI_EINVAL, "an AV binds one EQ, with no flags");
	av->eq = sched_eq_of(bfid);
	atomic_fetch_add(&av->eq->users, 1);
	return 0;
}

static int av_close(struct fid *fid)
{
	struct sched_av *av = sched_av_of(fid);
	unsigned int users;

	sched_engine_lock(&av->domain->engine);
	users = av->users;
	av->domain->users -= !users;
	sched_engine_unlock(&av->domain->engine);
	if (users)
		return sched_refuse_close("AV", users);
	if (av->eq)
		atomic_fetch_sub(&av->eq->users, 1);
	sched_av_free(&av->table);
	free(av);
	return 0;
}

static struct fi_ops av_fid_ops = SCHED_FID_OPS(av_close, av_bind, SCHED_NOSYS);

static struct fi_ops_av av_ops = {
	.size = sizeof(struct fi_ops_av),
	.insert = av_insert,
	.insertsvc = sched_av_insertsvc,
	.insertsym = sched_av_insertsym,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_straddr,
	.av_set = av_set,
};

struct sched_av *sched_av_of(struct fid *fid)
{
	return fid && fid->ops == &av_fid_ops ? container_of(fid, struct sched_av, fid.fid) : NULL;
}

int sched_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **out,
		  void *context)
{
	struct sched_av *av;

	if (!attr || attr->type > FI_AV_TABLE)
		return sched_refuse(FI_LOG_AV, FI_EINVAL, "the AV's type is unknown");
	if (attr->name || attr->rx_ctx_bits || attr->flags & ~(FI_EVENT | FI_SYMMETRIC))
		return sched_refuse(FI_LOG_AV, FI_ENOSYS,
				    "shared AVs, receive contexts and user IDs are not supported");
	if (attr->count > SCHED_MAX_PEERS)
		return sched_refuse(FI_LOG_AV, FI_E2BIG, "%zu addresses are past the limit, %zu",
				    attr->count, SCHED_MAX_PEERS);
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	av->fid.fid = (struct fid){ FI_CLASS_AV, context, &av_fid_ops };
	av->fid.ops = &av_ops;
	av->domain = sched_domain_of(domain);
	av->table.name_size = sched_address_len(av->domain->core.info);
	av->is_async = attr->flags & FI_EVENT;
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	sched_domain_hold(av->domain);
	*out = &av->fid;
	return 0;
}
