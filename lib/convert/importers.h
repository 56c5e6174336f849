/* importers.h - one reader for each foreign format. Each fills the stage, or sets its status. */
#ifndef NVL_IMPORTERS_H
#define NVL_IMPORTERS_H

#include "convert/stage.h"

struct gzFile_s;
struct nvl_database;

/* Opens an SQLite file, and hands it to one of the next two. */
void nvl_import_database(struct nvl_stage *stage, const char *path);
void nvl_import_nsys(struct nvl_database *database);
void nvl_import_nvprof(struct nvl_database *database);

/* A .nsys-rep, through the nsys on the PATH. */
void nvl_import_nsys_report(struct nvl_stage *stage);

/* Chrome's and RightNow's JSON. `size` is that of the file as stored. */
void nvl_import_json(struct nvl_stage *stage, struct gzFile_s *file, uint64_t size);

#endif
