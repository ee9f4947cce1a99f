/*
 * kernel_load KIND SECONDS
 *
 * Keeps the kernel busy in one way, in the current folder, and then exits with 0. It exits with 77
 * if this kernel cannot do that kind.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define MIX_TURNS 700 /* Linux 6.1 takes quadratic time to verify them. */
#define UNSUPPORTED 77

static char buffer[16 * PAGE];

static long must(long result, const char *what)
{
	if (result < 0)
		err(EXIT_FAILURE, "%s", what);
	return result;
}

static void system_calls(void)
{
	int ends[2];

	must(pipe(ends), "pipe");
	for (;;) {
		struct pollfd readable = { ends[0], POLLIN };
		struct rlimit limit;
		struct stat status;
		sigset_t blocked;

		getppid();
		getrlimit(RLIMIT_NOFILE, &limit);
		sigprocmask(SIG_BLOCK, NULL, &blocked);
		must(write(ends[1], buffer, 64), "write");
		must(poll(&readable, 1, 0), "poll");
		must(read(ends[0], buffer, 64), "read");
		must(fstat(ends[0], &status), "fstat");
		close(dup(ends[0]));
	}
}

static void files(void)
{
	for (;;) {
		char name[] = "load.XXXXXX";
		int fd = must(mkstemp(name), "mkstemp");
		struct stat status;

		must(stat(name, &status), "stat");
		must(unlink(name), "unlink");
		for (int i = 0; i < 16; i++)
			must(write(fd, buffer, PAGE), "write");
		must(pread(fd, buffer, sizeof(buffer), 0), "pread");
		close(fd);
	}
}

/* Requests and replies over TCP, between two sockets of its own on the loopback address. */
static void network(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
	int client = must(socket(AF_INET, SOCK_STREAM, 0), "socket"), server;
	socklen_t size = sizeof(address);

	must(bind(listener, (struct sockaddr *)&address, size), "bind");
	must(listen(listener, 1), "listen");
	must(getsockname(listener, (struct sockaddr *)&address, &size), "getsockname");
	must(connect(client, (struct sockaddr *)&address, size), "connect");
	server = must(accept(listener, NULL, NULL), "accept");
	must(setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)), "setsockopt");
	for (;;) {
		must(send(client, buffer, 100, 0), "send");
		must(recv(server, buffer, 100, MSG_WAITALL), "recv");
		must(send(server, buffer, 2000, 0), "send");
		must(recv(client, buffer, 2000, MSG_WAITALL), "recv");
	}
}

static void page_faults(void)
{
	for (;;) {
		volatile char *pages = mmap(NULL, 256 * PAGE, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		must(pages == MAP_FAILED ? -1 : 0, "mmap");
		for (int i = 0; i < 256; i++)
			pages[i * PAGE] = 1;
		munmap((void *)pages, 256 * PAGE);
	}
}

/* The kernel fills a page that it has taken out of its own direct map. */
static void secret_memory(void)
{
	int fd = syscall(SYS_memfd_secret, 0), zeros = must(open("/dev/zero", O_RDONLY), "open");
	char *page;

	if (fd < 0)
		exit(UNSUPPORTED);
	must(ftruncate(fd, PAGE), "ftruncate");
	page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	must(page == MAP_FAILED ? -1 : 0, "mmap");
	for (page[0] = 1;;)
		must(read(zeros, page, PAGE), "read");
}

/* Targets are the numbers of instructions. Register 7 holds the packet's length. */
#define JUMP(at, to) [at] = { BPF_JMP | BPF_JA, .off = (to) - (at)-1 }
#define JUMP_IF(at, reg, test, value, to) \
	[at] = { BPF_JMP | (test) | BPF_K, reg, .off = (to) - (at)-1, .imm = (value) }
#define CALL(at, to) [at] = { BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, .imm = (to) - (at)-1 }
#define SET(at, reg, value) [at] = { BPF_ALU64 | BPF_MOV | BPF_K, reg, .imm = (value) }
#define EXIT(at) [at] = { BPF_JMP | BPF_EXIT }

static int load_program(enum bpf_prog_type type, const struct bpf_insn *code, size_t size)
{
	union bpf_attr load = {
		.prog_type = type,
		.insns = (uintptr_t)code,
		.insn_cnt = size / sizeof(*code),
		.license = (uintptr_t) "MIT",
		.prog_name = "kernel_load",
	};

	return must(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load)), "bpf");
}

/*
 * Each turn of this BPF program takes 3 conditional branches, one of them forward, 2 jumps, 3 calls
 * and 3 returns. One more conditional branch falls through.
 */
static void known_mix(void)
{
	static const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_W, 7, 1, 0 },
		SET(1, 6, 0),
		JUMP_IF(2, 7, BPF_JEQ, 1, 13),
		CALL(3, 15),
		JUMP_IF(4, 7, BPF_JSET, 32, 6),
		JUMP(5, 13),
		JUMP(6, 9),
		CALL(7, 18),
		JUMP(8, 11),
		JUMP_IF(9, 7, BPF_JSET, 16, 7),
		JUMP(10, 13),
		{ BPF_ALU64 | BPF_ADD, 6, .imm = 1 },
		JUMP_IF(12, 6, BPF_JLT, MIX_TURNS, 2),
		SET(13, 0, 0),
		EXIT(14),
		CALL(15, 18),
		SET(16, 0, 1), /* Or a kernel may make the call a jump. */
		EXIT(17),
		SET(18, 0, 0),
		EXIT(19),
	};
	union bpf_attr run;

	memset(&run, 0, sizeof(run));
	run.test.prog_fd = load_program(BPF_PROG_TYPE_SOCKET_FILTER, code, sizeof(code));
	run.test.data_in = (uintptr_t)buffer;
	run.test.data_size_in = 14 + 48; /* The Ethernet header does not count. */
	run.test.repeat = 1000;
	for (;;)
		must(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)), "bpf");
}

/*
 * This BPF program takes a conditional branch if the kernel's clock is at most 200 us past the time
 * that it is given, and else a jump.
 */
static void read_clock(void)
{
	static const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, 6, 1, 0 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns },
		{ BPF_ALU64 | BPF_SUB | BPF_X, 0, 6 },
		JUMP_IF(3, 0, BPF_JLE, 200000, 6),
		SET(4, 0, 1),
		JUMP(5, 7),
		SET(6, 0, 0),
		EXIT(7),
	};
	union bpf_attr run;
	struct timespec now;
	uint64_t now_ns;

	memset(&run, 0, sizeof(run));
	run.test.prog_fd = load_program(BPF_PROG_TYPE_RAW_TRACEPOINT, code, sizeof(code));
	run.test.ctx_in = (uintptr_t)&now_ns;
	run.test.ctx_size_in = sizeof(now_ns);
	for (;;) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		now_ns = now.tv_sec * 1000000000ULL + now.tv_nsec;
		must(syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)), "bpf");
	}
}

static void finish(int signal)
{
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {
		{ "system_calls", system_calls },
		{ "files", files },
		{ "network", network },
		{ "page_faults", page_faults },
		{ "secret_memory", secret_memory },
		{ "known_mix", known_mix },
		{ "read_clock", read_clock },
	};

	for (size_t i = 0; argc == 3 && i < sizeof(kinds) / sizeof(kinds[0]); i++) {
		if (strcmp(argv[1], kinds[i].name) != 0)
			continue;
		signal(SIGALRM, finish);
		alarm(strtoul(argv[2], NULL, 10) ?: 1);
		kinds[i].run();
	}
	errx(2, "usage: kernel_load KIND SECONDS");
}
