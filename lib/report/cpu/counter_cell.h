/* counter_cell.h - a counter's value in a table. */
#ifndef NVL_REPORT_CPU_COUNTER_CELL_H
#define NVL_REPORT_CPU_COUNTER_CELL_H

#include "model/counters.h"
#include "report/table/table.h"

static inline struct nvl_cell nvl_delta_cell(const struct nvl_counters *counters, uint32_t counter,
                                             int64_t delta)
{
    if (delta < 0)
        return delta == NVL_DELTA_UNKNOWN ? NVL_UNKNOWN_CELL : NVL_INVALID_CELL;
    return (struct nvl_cell){NVL_CELL_INTEGER, nvl_counter_estimated(counters, counter),
                             .integer = delta};
}

#endif
