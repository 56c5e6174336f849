/* json_values.h - writing the timeline's arguments as JSON. */
#ifndef NVL_EXPORT_JSON_VALUES_H
#define NVL_EXPORT_JSON_VALUES_H

#include "base/json_writer.h"
#include "export/timeline/timeline.h"

/* Members of an object. A number that JavaScript cannot hold exactly becomes a string. */
void nvl_put_members(struct nvl_buffer *out, const struct nvl_arg *args, size_t count);

#endif
