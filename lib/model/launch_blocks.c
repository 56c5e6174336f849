#include "model/launch_blocks.h"

#include "base/search.h"

#include <errno.h>

/* Each launch begins a block, which swallows those of its thread that are still running then. */
static int cut(struct nvl_launch_blocks *blocks, const struct nvl_launch_order *launches)
{
    uint64_t thread = 0;
    size_t of_others = 0;
    int status = 0;
    for (size_t row = 0; row < launches->all.count && !status; row++) {
        const struct nvl_launched_op *op = NVL_ROW(launches->all, row);
        if (op->thread != thread)
            of_others = blocks->all.count;
        thread = op->thread;
        struct nvl_launch_block block = {0, row, op->end};
        for (; blocks->all.count > of_others; blocks->all.count--) {
            const struct nvl_launch_block *last = NVL_ROW(blocks->all, blocks->all.count - 1);
            if (last->end <= op->start)
                break;
            block = (struct nvl_launch_block){0, last->first, NVL_MAX(last->end, block.end)};
        }
        status = NVL_ROWS_ADD(blocks->all, block);
    }
    return status ? status : NVL_ROWS_ADD(blocks->all, {0, launches->all.count});
}

static struct nvl_sort_key by_device(const void *row)
{
    const struct nvl_launched_op *op = row;
    return (struct nvl_sort_key){{op->thread, op->device, NVL_SORT_TIME(op->start)}};
}

int nvl_launch_blocks_build(struct nvl_launch_blocks *blocks,
                            const struct nvl_launch_order *launches)
{
    NVL_ROWS(struct nvl_launched_op) ops = {0}; /* with the block's number in place of the thread */
    int status = cut(blocks, launches);
    for (size_t row = 0, block = 0; row < launches->all.count && !status; row++) {
        struct nvl_launched_op op = *NVL_ROW(launches->all, row);
        block += NVL_ROW(blocks->all, block + 1)->first == row;
        op.thread = block;
        status = NVL_ROWS_ADD(ops, op);
    }
    if (!status)
        status = NVL_ROWS_SORT(ops, 0, by_device);
    for (size_t block = 0; block + 1 < blocks->all.count && !status; block++) {
        const struct nvl_launch_block *this = NVL_ROW(blocks->all, block);
        struct nvl_launch_block *next = NVL_ROW(blocks->all, block + 1);
        struct nvl_busy busy = {0};
        for (size_t i = this->first; i < next->first; i++) {
            const struct nvl_launched_op *op = NVL_ROW(ops, i);
            nvl_busy_add(&busy, op->device, op->start, op->end);
        }
        next->busy_before = this->busy_before + (uint64_t)busy.time;
    }
    NVL_ROWS_FREE(ops);
    return status;
}

static size_t first_from(struct nvl_launch_blocks *blocks, size_t *guess, uint64_t row)
{
    return *guess = NVL_PARTITION_POINT_NEAR(i, 0, blocks->all.count, *guess,
                                             NVL_ROW(blocks->all, i)->first < row);
}

int64_t nvl_launch_blocks_within(struct nvl_launch_blocks *blocks, struct nvl_launch_run *run)
{
    size_t from = first_from(blocks, &blocks->guesses[0], run->first);
    size_t to = first_from(blocks, &blocks->guesses[1], (uint64_t)run->end + 1) - 1;
    if (from >= to) {
        run->first = run->end;
        return 0;
    }
    const struct nvl_launch_block *first = NVL_ROW(blocks->all, from);
    const struct nvl_launch_block *end = NVL_ROW(blocks->all, to);
    *run = (struct nvl_launch_run){(uint32_t)first->first, (uint32_t)end->first};
    __uint128_t busy = end->busy_before - first->busy_before;
    return busy > INT64_MAX ? INT64_MAX : (int64_t)busy;
}
