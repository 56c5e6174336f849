#include "view/http/http.h"

#include "base/output.h"

#include <microhttpd.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_CONNECTIONS 64
#define IDLE_SECONDS 600

struct exchange {
    struct nvl_reply reply;
    struct nvl_output upload;
};

static const char *argument(const struct nvl_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct nvl_reply *reply)
{
    struct MHD_Response *response =
        reply->file >= 0
            ? MHD_create_response_from_fd64((uint64_t)lseek(reply->file, 0, SEEK_END), reply->file)
            : MHD_create_response_from_buffer(reply->body.size, reply->body.data,
                                              MHD_RESPMEM_MUST_FREE);
    if (!response)
        return MHD_NO;
    if (reply->file < 0)
        reply->body = (struct nvl_buffer){0};
    reply->file = -1;
    const char *const headers[][2] = {
        {"Content-Type", reply->type},
        {"Location", reply->location},
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy", "frame-ancestors 'none'"}, /* the page holds the rest */
    };
    for (size_t i = 0; i < NVL_COUNT(headers); i++)
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *data, size_t *size, void **state)
{
    (void)version;
    struct exchange *exchange = *state;
    if (!exchange) {
        const struct nvl_handler *handler = context;
        const char *host = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
        struct nvl_request request = {method, path, host ? host : "", argument, connection};
        if (!(*state = exchange = calloc(1, sizeof *exchange)))
            return MHD_NO;
        exchange->reply.file = exchange->reply.upload = -1;
        handler->answer(handler->context, &request, &exchange->reply);
        exchange->upload.fd = exchange->reply.upload;
        /* An answer this early refuses the request's body, and ends the connection. */
        return exchange->reply.status == MHD_HTTP_FORBIDDEN
                   ? send_reply(connection, &exchange->reply)
                   : MHD_YES;
    }
    if (*size) {
        if (exchange->upload.fd >= 0) {
            nvl_buffer_append(&exchange->upload.buffer, data, *size);
            nvl_output_check(&exchange->upload);
        }
        *size = 0;
        return MHD_YES;
    }
    if (nvl_output_flush(&exchange->upload)) {
        exchange->reply.status = MHD_HTTP_INSUFFICIENT_STORAGE;
        exchange->reply.body.size = 0;
        nvl_buffer_printf(&exchange->reply.body,
                          "cannot keep a copy of the file: %s; name it on the command line, or set "
                          "TMPDIR to a folder with more room",
                          strerror(-exchange->upload.status));
    }
    return send_reply(connection, &exchange->reply);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection, (void)reason;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    if (exchange->reply.file >= 0)
        close(exchange->reply.file);
    if (exchange->reply.upload >= 0)
        close(exchange->reply.upload);
    nvl_buffer_free(&exchange->reply.body);
    nvl_buffer_free(&exchange->upload.buffer);
    free(exchange);
    *state = NULL;
}

__attribute__((visibility("default"))) nvl_http_serve_function nvl_http_serve;

bool nvl_http_serve(int socket, struct nvl_handler *handler)
{
    return MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, 0, NULL,
                            NULL, on_request, handler, MHD_OPTION_LISTEN_SOCKET, socket,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
                            MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                            MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END) != NULL;
}
