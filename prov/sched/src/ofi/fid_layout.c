#include "ofi/fid_layout.h"

#include "ofi/objects.h"

static int copy_now(const struct fi_sched_region *dst, const struct fi_sched_region *src)
{
	struct sched_buffer to, from;
	int ret = sched_buffers_for_copy(&to, &from, dst, src);

	if (ret)
		return ret;
	if (to.missing || from.missing)
		return sched_refuse(FI_LOG_EP_DATA, FI_EINVAL, "a buffer of the copy is NULL");
	sched_buffer_copy(&to, &from, 0, from.len);
	return 0;
}

static int close_layout(struct fid *fid)
{
	sched_layout_release(container_of(fid, struct sched_layout, fid.fid));
	return 0;
}

static struct fi_ops fid_ops = SCHED_FID_OPS(close_layout, SCHED_NOSYS, SCHED_NOSYS);

static struct fi_ops_sched_layout layout_ops = { .size = sizeof(struct fi_ops_sched_layout),
						 .copy = copy_now };

int sched_layout_open(struct fid_ep *ep SCHED_UNUSED, const struct fi_sched_blocks *blocks,
		      size_t count, ptrdiff_t extent, struct fid_sched_layout **out)
{
	struct sched_layout *layout;
	int ret = sched_layout_create(blocks, count, extent, &layout);

	if (ret)
		return ret;
	layout->fid =
		(struct fid_sched_layout){ { FI_CLASS_SCHED_LAYOUT, NULL, &fid_ops }, &layout_ops };
	*out = &layout->fid;
	return 0;
}
