#include "report/gpu/gpu_series.h"

#include "base/number.h"
#include "base/search.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct loader {
    struct nvl_gpu_series *all;
    const char *domain, *const *names;
    size_t count;
};

static struct nvl_series *series_of(const struct nvl_gpu_series *all, uint32_t process,
                                    uint64_t device)
{
    uint64_t number = nvl_map_get(&all->by_device, process, device);
    return number ? &all->gpus.items[number - 1] : NULL;
}

static int add_device(void *context, const struct nvtxlite_event *event)
{
    struct nvl_gpu_series *all = context;
    if (event->fields->object.type != NVTXLITE_OBJECT_GPU_UUID)
        return 0;
    int64_t number = nvl_dict_add(&all->uuids, 0, event->name, strlen(event->name));
    struct nvl_series *series = number < 0 ? NULL : NVL_ARRAY_AT(all->gpus, (size_t)number);
    if (!series)
        return -ENOMEM;
    series->uuid = event->name;
    return nvl_map_put(&all->by_device, event->thread->process->index, event->fields->object.id,
                       (uint64_t)number + 1);
}

static int add_sample(void *context, const struct nvtxlite_event *event)
{
    const struct loader *loader = context;
    struct nvl_series *series =
        series_of(loader->all, event->thread->process->index, event->fields->track.gpu - 1);
    struct nvtxlite_field field;
    if (!series || strcmp(event->domain, loader->domain) != 0 ||
        !nvl_number_of(event->payload_type, event->fields->track.value, &field))
        return 0;
    size_t track = 0, count = series->readings.count;
    while (track < loader->count && strcmp(event->name, loader->names[track]) != 0)
        track++;
    double value = (double)nvl_number_value(&field);
    if (track == loader->count || !isfinite(value) || value < 0 || event->start < 0)
        return 0;
    if (!count || series->readings.items[count - 1].time != event->start) {
        if (NVL_ARRAY_ADD(series->readings,
                          (struct nvl_gpu_reading){event->start, {NAN, NAN, NAN, NAN, NAN, NAN}}))
            return -ENOMEM;
    }
    series->readings.items[series->readings.count - 1].values[track] = value;
    return 0;
}

/* Sorts the readings, and joins those of one time. */
static void arrange(struct nvl_series *series)
{
    struct nvl_gpu_reading *at = series->readings.items;
    size_t last = 0;
    qsort(at, series->readings.count, sizeof *at, nvl_order_int64);
    for (size_t i = 1; i < series->readings.count; i++) {
        if (at[i].time != at[last].time)
            at[++last] = at[i];
        for (int track = 0; track < NVL_METRIC_TRACKS; track++)
            if (isnan(at[last].values[track]))
                at[last].values[track] = at[i].values[track];
    }
    series->readings.count = last + 1;
}

int nvl_series_measure(struct nvl_series *series)
{
    series->spacing = 0;
    if (series->readings.count < 2)
        return 0;
    size_t count = series->readings.count - 1;
    int64_t *steps = malloc(count * sizeof *steps);
    if (!steps)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        steps[i] = series->readings.items[i + 1].time - series->readings.items[i].time;
    qsort(steps, count, sizeof *steps, nvl_order_int64);
    series->spacing = steps[count / 2];
    free(steps);
    return 0;
}

int nvl_gpu_series_load(struct nvl_gpu_series *all, struct nvtxlite_trace *trace,
                        const char *domain, const char *const *names, size_t count)
{
    struct loader loader = {all, domain, names, count};
    int status = nvtxlite_trace_scan(
        trace, &(struct nvtxlite_visitor){all, .event = add_device,
                                          .kinds = NVTXLITE_KIND_BIT(NVTXLITE_NAME)});
    if (!status && all->gpus.count)
        status = nvtxlite_trace_scan(
            trace, &(struct nvtxlite_visitor){&loader, .event = add_sample,
                                              .kinds = NVTXLITE_KIND_BIT(NVTXLITE_TRACK)});
    for (size_t i = 0; i < all->gpus.count && !status; i++) {
        if (all->gpus.items[i].readings.count)
            arrange(&all->gpus.items[i]);
        status = nvl_series_measure(&all->gpus.items[i]);
    }
    return status;
}

void nvl_gpu_series_free(struct nvl_gpu_series *all)
{
    for (size_t i = 0; i < all->gpus.count; i++)
        free(all->gpus.items[i].readings.items);
    free(all->gpus.items);
    nvl_map_free(&all->by_device);
    nvl_dict_free(&all->uuids);
}

size_t nvl_series_before(const struct nvl_series *series, int64_t time)
{
    return NVL_PARTITION_POINT(i, 0, series->readings.count, series->readings.items[i].time < time);
}

int nvl_gpu_metrics_load(struct nvl_gpu_series *all, struct nvtxlite_trace *trace)
{
    static const char *const names[] = NVL_METRIC_TRACK_NAMES;
    return nvl_gpu_series_load(all, trace, NVL_METRICS_DOMAIN, names, NVL_COUNT(names));
}

uint64_t nvl_gpu_metrics_of(const struct nvl_gpu_series *all, const struct nvl_gpu_op *kernel,
                            uint64_t device, uint64_t metrics[NVTXLITE_METRIC_COUNT])
{
    /* Throughputs are weighed by time, and hit rates by traffic too. */
    static const struct {
        int track, weight;
        double scale;
    } sources[] = {
        [NVTXLITE_METRIC_DRAM_READ] = {NVL_DRAM_READ, -1, 1},
        [NVTXLITE_METRIC_DRAM_WRITE] = {NVL_DRAM_WRITE, -1, 1},
        [NVTXLITE_METRIC_L1_HIT_RATE] = {NVL_L1_HIT_RATE, NVL_L1_TRAFFIC, 1e4},
        [NVTXLITE_METRIC_L2_HIT_RATE] = {NVL_L2_HIT_RATE, NVL_L2_TRAFFIC, 1e4},
    };
    const struct nvl_series *series = series_of(all, kernel->process, device);
    if (!series)
        return 0;
    const struct nvl_gpu_reading *at = series->readings.items;
    size_t first = nvl_series_before(series, kernel->start);
    uint64_t measured = 0;
    for (size_t m = 0; m < NVL_COUNT(sources); m++) {
        double sum = 0, weights = 0;
        for (size_t i = first; i + 1 < series->readings.count && at[i + 1].time <= kernel->end;
             i++) {
            double value = at[i].values[sources[m].track],
                   weight = (double)(at[i + 1].time - at[i].time);
            weight *= sources[m].weight < 0 ? 1 : at[i].values[sources[m].weight];
            if (nvl_series_joined(series, i) && !isnan(value * weight)) {
                sum += value * weight;
                weights += weight;
            }
        }
        double mean = weights > 0 ? sum / weights * sources[m].scale + 0.5 : NAN;
        if (mean < 0x1p63) {
            metrics[m] = (uint64_t)mean;
            measured |= 1u << m;
        }
    }
    return measured;
}
