#include "drain/fd_passing.h"

#include "shm/identity.h"
#include "shm/segment.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define PATIENCE_SECONDS 2

/* The capture's id, and a descriptor with it. */
struct parcel {
    uint64_t capture;
    struct iovec data;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct cmsghdr *wrap(struct parcel *parcel)
{
    *parcel = (struct parcel){.data = {&parcel->capture, sizeof parcel->capture},
                              .message = {.msg_iov = &parcel->data,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control}};
    return CMSG_FIRSTHDR(&parcel->message);
}

static int reach(uint64_t launch, bool listening)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "nvtxlite-%" PRIx64, launch);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    struct timeval patience = {.tv_sec = listening ? 0 : PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (listening ? !bind(fd, (struct sockaddr *)&address, sizeof address) && !listen(fd, SOMAXCONN)
                  : !connect(fd, (struct sockaddr *)&address, sizeof address))
        return fd;
    int status = -errno;
    close(fd);
    return status;
}

static struct ucred peer_of(int fd)
{
    struct ucred peer = {0, (uid_t)-1, (gid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer;
}

static bool descendant(pid_t pid)
{
    struct nvl_proc_stat stat;
    for (int i = 0; i < NVL_MAX_ANCESTORS && pid && nvl_proc_stat(pid, &stat);
         i++, pid = stat.parent)
        if (stat.parent == getpid())
            return true;
    return false;
}

int nvl_arena_fd_listen(uint64_t launch)
{
    return reach(launch, true);
}

/* Returns a connection, or -1 once `stop` can be read. Under gVisor, shutdown() would not wake a
 * thread that waits in accept(). */
static int next_client(int socket_fd, int stop)
{
    struct pollfd waits[] = {{stop, POLLIN}, {socket_fd, POLLIN}};
    while (poll(waits, 2, -1) < 0 && errno == EINTR)
        continue;
    return waits[0].revents || !waits[1].revents ? -1
                                                 : accept4(socket_fd, NULL, NULL, SOCK_CLOEXEC);
}

void nvl_arena_fd_serve(int socket_fd, int stop, const struct nvl_arena *arena)
{
    int fd = nvl_arena_reopen(arena);
    if (fd < 0)
        return;
    for (int client; (client = next_client(socket_fd, stop)) >= 0; close(client)) {
        struct ucred peer = peer_of(client);
        if (!descendant(peer.pid))
            continue;
        struct parcel parcel;
        struct cmsghdr *header = wrap(&parcel);
        header->cmsg_len = CMSG_LEN(sizeof fd);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &fd, sizeof fd);
        uint64_t capture = parcel.capture = arena->header->capture;
        /* A segment has no descriptor, so the client owns it until it has attached and hung up. */
        bool lent = arena->segment && !nvl_segment_set_owner(capture, peer.uid);
        sendmsg(client, &parcel.message, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (lent) {
            poll(&(struct pollfd){client, POLLIN}, 1, PATIENCE_SECONDS * 1000);
            nvl_segment_set_owner(capture, geteuid());
        }
    }
    close(fd);
}

int nvl_request_arena_fd(uint64_t launch, struct nvl_arena *arena)
{
    int socket_fd = reach(launch, false), fd, status = -EPERM;
    if (socket_fd < 0)
        return socket_fd;
    struct parcel parcel;
    struct cmsghdr *header = wrap(&parcel);
    if (peer_of(socket_fd).uid == 0 && recvmsg(socket_fd, &parcel.message, MSG_CMSG_CLOEXEC) > 0 &&
        parcel.message.msg_controllen && header->cmsg_type == SCM_RIGHTS) {
        memcpy(&fd, CMSG_DATA(header), sizeof fd);
        status = nvl_arena_adopt(arena, fd, parcel.capture);
        close(fd);
    }
    close(socket_fd);
    return status;
}
