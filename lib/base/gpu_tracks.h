/* gpu_tracks.h - the tracks that collectors write about a GPU and reports read back. */
#ifndef NVL_GPU_TRACKS_H
#define NVL_GPU_TRACKS_H

#define NVL_NVML_DOMAIN "NVML"
#define NVL_ENERGY_TRACK "energy" /* joules since the driver was loaded */

/* Each of these samples is stamped with the start of the interval that it describes. */
#define NVL_METRICS_DOMAIN "GPU metrics"

enum nvl_metric_track {
    NVL_DRAM_READ,
    NVL_DRAM_WRITE,
    NVL_L1_TRAFFIC,
    NVL_L1_HIT_RATE, /* has no sample where there was no traffic */
    NVL_L2_TRAFFIC,
    NVL_L2_HIT_RATE, /* likewise */
    NVL_METRIC_TRACKS
};

#define NVL_METRIC_TRACK_NAMES                                                                     \
    {                                                                                              \
        "DRAM read", "DRAM write", "L1 traffic", "L1 hit rate", "L2 traffic", "L2 hit rate"        \
    }

#endif
