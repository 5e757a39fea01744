/* The fid_av_set: addresses of an AV, in order. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "coll/coll.h"
#include "util/lib/base/array.h"

#define ALL_COLLECTIVES (FI_BARRIER_SET * ((1ULL << COLL_KINDS) - 1))

struct set {
	struct fid_av_set fid;
	struct fid_av *av;
	struct coll_members members;
	uint32_t room;
	unsigned char *bitmap; /* by address, which is a small index */
	size_t bitmap_size;
};

/* One for all sets, since a call may take two, and none is on a hot path. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct fi_ops_av_set set_ops;

static struct set *set_of(const struct fid_av_set *fid)
{
	return fid && fid->ops == &set_ops ? container_of(fid, struct set, fid) : NULL;
}

static int unlock_with(int ret)
{
	pthread_mutex_unlock(&lock);
	return ret;
}

static bool contains(const struct set *set, fi_addr_t addr)
{
	return addr / NBBY < set->bitmap_size && isset(set->bitmap, addr);
}

static int append(struct set *set, fi_addr_t addr)
{
	struct coll_members *members = &set->members;

	if (!array_reserve(members->addrs, set->room, (size_t)members->count + 1))
		return -FI_ENOMEM;
	if (addr / NBBY >= set->bitmap_size) {
		size_t size = 2 * (addr / NBBY + 1);
		unsigned char *bitmap = realloc(set->bitmap, size);

		if (!bitmap)
			return -FI_ENOMEM;
		memset(bitmap + set->bitmap_size, 0, size - set->bitmap_size);
		set->bitmap = bitmap;
		set->bitmap_size = size;
	}
	setbit(set->bitmap, addr);
	members->addrs[members->count++] = addr;
	return 0;
}

/* Drops the members whose bit has been cleared. */
static void compact(struct set *set)
{
	struct coll_members *members = &set->members;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < members->count; i++) {
		if (contains(set, members->addrs[i]))
			members->addrs[kept++] = members->addrs[i];
	}
	members->count = kept;
}

static int check_pair(const struct set *dst, const struct set *src)
{
	return src && src->av == dst->av ?
		       0 :
		       sched_refuse(FI_LOG_AV, FI_EINVAL, "the two sets are not of one AV");
}

static int set_union(struct fid_av_set *dst_fid, const struct fid_av_set *src_fid)
{
	struct set *dst = set_of(dst_fid);
	const struct set *src = set_of(src_fid);
	int ret = check_pair(dst, src);
	uint32_t before;

	pthread_mutex_lock(&lock);
	before = dst->members.count;
	for (uint32_t i = 0; !ret && i < src->members.count; i++) {
		if (!contains(dst, src->members.addrs[i]))
			ret = append(dst, src->members.addrs[i]);
	}
	for (; ret && dst->members.count > before; dst->members.count--)
		clrbit(dst->bitmap, dst->members.addrs[dst->members.count - 1]);
	return unlock_with(ret);
}

static int keep_if(struct set *dst, const struct set *src, bool in_src)
{
	int ret = check_pair(dst, src);

	if (ret)
		return ret;
	pthread_mutex_lock(&lock);
	for (uint32_t i = 0; i < dst->members.count; i++) {
		if (contains(src, dst->members.addrs[i]) != in_src)
			clrbit(dst->bitmap, dst->members.addrs[i]);
	}
	compact(dst);
	return unlock_with(0);
}

static int set_intersect(struct fid_av_set *dst, const struct fid_av_set *src)
{
	return keep_if(set_of(dst), set_of(src), true);
}

static int set_diff(struct fid_av_set *dst, const struct fid_av_set *src)
{
	return keep_if(set_of(dst), set_of(src), false);
}

static int refuse_addr(fi_addr_t addr, const char *why)
{
	return sched_refuse(FI_LOG_AV, FI_EINVAL, "address %" PRId64 " is %s", (int64_t)addr, why);
}

static int set_insert(struct fid_av_set *fid, fi_addr_t addr)
{
	struct set *set = set_of(fid);

	if (addr == FI_ADDR_NOTAVAIL || sched_addon_next_addr(set->av, addr) != addr)
		return refuse_addr(addr, "not in the AV");
	pthread_mutex_lock(&lock);
	return unlock_with(contains(set, addr) ? refuse_addr(addr, "in the set already") :
						 append(set, addr));
}

static int set_remove(struct fid_av_set *fid, fi_addr_t addr)
{
	struct set *set = set_of(fid);

	pthread_mutex_lock(&lock);
	if (!contains(set, addr))
		return unlock_with(refuse_addr(addr, "not in the set"));
	clrbit(set->bitmap, addr);
	compact(set);
	return unlock_with(0);
}

/* A join involves the new group's members alone, so it need not know which set this was. */
static int set_addr(struct fid_av_set *fid, fi_addr_t *coll_addr)
{
	(void)fid;
	*coll_addr = COLL_SET_ADDR;
	return 0;
}

static int set_close(struct fid *fid)
{
	struct set *set = container_of(fid, struct set, fid.fid);

	sched_addon_hold_av(set->av, -1);
	free(set->members.addrs);
	free(set->bitmap);
	free(set);
	return 0;
}

static struct fi_ops set_fid_ops = SCHED_FID_OPS(set_close, SCHED_NOSYS, SCHED_NOSYS);

static struct fi_ops_av_set set_ops = {
	.size = sizeof(struct fi_ops_av_set),
	.set_union = set_union,
	.intersect = set_intersect,
	.diff = set_diff,
	.insert = set_insert,
	.remove = set_remove,
	.addr = set_addr,
};

static int append_range(struct set *set, fi_addr_t first, fi_addr_t last, uint64_t stride)
{
	int ret = 0;

	for (fi_addr_t addr = sched_addon_next_addr(set->av, first);
	     !ret && addr != FI_ADDR_NOTAVAIL && addr <= last;
	     addr = sched_addon_next_addr(set->av, addr + 1)) {
		if ((addr - first) % stride == 0)
			ret = append(set, addr);
	}
	return ret;
}

static int fill(struct set *set, const struct fi_av_set_attr *attr)
{
	int ret;

	if (attr->flags & FI_UNIVERSE)
		return append_range(set, 0, FI_ADDR_NOTAVAIL, 1);
	if (attr->start_addr == FI_ADDR_NOTAVAIL && attr->end_addr == FI_ADDR_NOTAVAIL)
		return 0;
	if (attr->start_addr > attr->end_addr || attr->end_addr == FI_ADDR_NOTAVAIL ||
	    !attr->stride)
		return sched_refuse(FI_LOG_AV, FI_EINVAL,
				    "a range needs a start, an end not below it, and a stride");
	ret = append_range(set, attr->start_addr, attr->end_addr, attr->stride);
	if (!ret && attr->count && set->members.count > attr->count)
		return sched_refuse(FI_LOG_AV, FI_EINVAL,
				    "the range has %u addresses, but count is %zu",
				    set->members.count, attr->count);
	return ret;
}

int coll_set_open(struct fid_av *av, struct fi_av_set_attr *attr, struct fid_av_set **out,
		  void *context)
{
	struct set *set;
	int ret;

	if (!attr || attr->comm_key_size)
		return sched_refuse(FI_LOG_AV, FI_EINVAL,
				    "a set needs attributes, with no comm_key");
	if (attr->flags & ~(FI_UNIVERSE | ALL_COLLECTIVES))
		return sched_refuse(FI_LOG_AV, FI_EBADFLAGS,
				    "unknown flags 0x%" PRIx64 " for a set", attr->flags);
	set = calloc(1, sizeof(*set));
	if (!set)
		return -FI_ENOMEM;
	set->fid = (struct fid_av_set){ { FI_CLASS_AV_SET, context, &set_fid_ops }, &set_ops };
	set->av = av;
	set->members.allowed = attr->flags & ALL_COLLECTIVES ?: ALL_COLLECTIVES;
	sched_addon_hold_av(av, 1);
	ret = fill(set, attr);
	if (ret)
		set_close(&set->fid.fid);
	else
		*out = &set->fid;
	return ret;
}

int coll_set_copy(const struct fid_av_set *fid, struct fid_av **av, struct coll_members *members)
{
	const struct set *set = set_of(fid);

	if (!set)
		return sched_refuse_ctrl(FI_EINVAL, "the set is none of this provider's");
	*av = set->av;
	pthread_mutex_lock(&lock);
	*members = set->members;
	members->addrs = calloc(members->count + 1, sizeof(fi_addr_t));
	if (!members->addrs)
		return unlock_with(-FI_ENOMEM);
	sched_copy(members->addrs, set->members.addrs, members->count * sizeof(fi_addr_t));
	return unlock_with(0);
}
