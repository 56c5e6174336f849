/* routes.h - what each address under `view` answers, and to whom. */
#ifndef NVL_ROUTES_H
#define NVL_ROUTES_H

#include "view/http/http.h"
#include "view/session.h"

#define NVL_TOKEN_LENGTH 32

struct nvl_viewer {
    struct nvl_viewing viewing;
    char root[NVL_TOKEN_LENGTH + 3]; /* "/TOKEN/", under which everything is */
    /* Another such path, which leads to the root once. Other users can read the command line that
     * starts a browser, so that gets this one. */
    char ticket[NVL_TOKEN_LENGTH + 3];
    atomic_bool ticket_valid;
};

/* Chooses the tokens. Returns 0 or a negative errno. */
int nvl_routes_open(struct nvl_viewer *viewer);

/* A handler's `answer`, whose context is the viewer. */
void nvl_routes_answer(void *context, const struct nvl_request *request, struct nvl_reply *reply);

#endif
