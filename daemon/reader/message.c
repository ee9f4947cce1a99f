#include "reader/message.h"

#include <stddef.h>
#include <sys/socket.h>

#define HEADER_SIZE offsetof(struct reader_message, payload)

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(READER_FDS_MAX * sizeof(int))];
};

int reader_message_send(int socket, const struct reader_message *message, size_t size,
			const int fds[READER_FDS_MAX])
{
	struct iovec data = { (void *)message, HEADER_SIZE + size };
	struct msghdr packet = { .msg_iov = &data, .msg_iovlen = 1 };
	union control control = { .bytes = {} };
	size_t n = 0;

	while (n < READER_FDS_MAX && fds[n] >= 0)
		n++;
	if (n > 0) {
		control.header.cmsg_len = CMSG_LEN(n * sizeof(int));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), fds, n * sizeof(int));
		packet.msg_control = &control;
		packet.msg_controllen = CMSG_SPACE(n * sizeof(int));
	}
	return sendmsg(socket, &packet, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t reader_message_receive(int socket, struct reader_message *message, struct fds *ret)
{
	struct iovec data = { message, sizeof(*message) };
	union control control;
	struct msghdr packet = {
		.msg_iov = &data,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t size = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC);

	*ret = NO_FDS;
	if (size < 0)
		return -errno;
	if (CMSG_FIRSTHDR(&packet))
		memcpy(ret->of, CMSG_DATA(&control.header),
		       MIN(control.header.cmsg_len - CMSG_LEN(0), sizeof(ret->of)));
	if ((size_t)size < HEADER_SIZE)
		return -EPIPE;
	if (packet.msg_flags & MSG_CTRUNC)
		message->code = -EMFILE;
	return size - HEADER_SIZE;
}

void fds_close(struct fds *fds)
{
	for (size_t i = 0; i < READER_FDS_MAX; i++)
		closep(&fds->of[i]);
}
