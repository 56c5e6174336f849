/* http.h - a server on the loopback interface.
 *
 * It is a module, lib/nvtxlite/http.so, because libmicrohttpd brings a TLS library that would
 * otherwise slow the start of every command.
 */
#ifndef NVL_HTTP_H
#define NVL_HTTP_H

#include "base/buffer.h"

struct nvl_request {
    const char *method, *path;
    const char *host; /* the header, or "" */
    /* The decoded value of a member of the query string, or NULL. */
    const char *(*argument)(const struct nvl_request *request, const char *name);
    void *connection;
};

/* The server frees `body`, and closes the descriptors, which begin as -1. */
struct nvl_reply {
    unsigned status;
    const char *type;
    const char *location; /* or NULL */
    struct nvl_buffer body;
    int file;   /* is sent in place of the body */
    int upload; /* gets the request's body before the reply is sent */
};

/* Called on a thread of each connection. */
struct nvl_handler {
    void (*answer)(void *context, const struct nvl_request *request, struct nvl_reply *reply);
    void *context;
};

/* The module's one export. Takes over a listening socket, and serves until the process ends.
 * `handler` must last as long. Returns false if it could not start. */
typedef bool nvl_http_serve_function(int socket, struct nvl_handler *handler);
#define NVL_HTTP_SERVE "nvl_http_serve"

#endif
