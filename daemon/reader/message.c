#include "reader/message.h"

#include <stddef.h>
#include <sys/socket.h>

#define HEADER_SIZE offsetof(struct reader_message, payload)

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int reader_message_send(int socket, const struct reader_message *message, size_t size, int fd)
{
	struct iovec data = { (void *)message, HEADER_SIZE + size };
	struct msghdr packet = { .msg_iov = &data, .msg_iovlen = 1 };
	union control control = { .bytes = {} };

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return sendmsg(socket, &packet, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

ssize_t reader_message_receive(int socket, struct reader_message *message, int *ret_fd)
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

	*ret_fd = -1;
	if (size < 0)
		return -errno;
	if ((size_t)size < HEADER_SIZE)
		return -EPIPE;

	if (packet.msg_flags & MSG_CTRUNC)
		message->code = -EMFILE;
	else if (CMSG_FIRSTHDR(&packet))
		memcpy(ret_fd, CMSG_DATA(&control.header), sizeof(*ret_fd));
	return size - HEADER_SIZE;
}
