perfd(8)

# NAME

perfd - always-on profiler of call stacks and branches

# SYNOPSIS

@help perfd Usage

# DESCRIPTION

perfd samples call stacks and branch stacks on every CPU with BPF. It takes the
branches from the CPU's own record, or where there is none works them out by
interpreting the next instructions of the interrupted thread, which it leaves
unchanged. It names the code, keeps the counts as history, and serves JSON over
HTTP on a Unix socket. *perfctl*(1) is its client.

It stays in the foreground and logs to standard error. Sampling needs Linux 5.17
or later with BTF, and root or the capabilities that _perfd.service_ grants. A
replay needs no privileges.

# OPTIONS

These override *perfd.conf*(5).

@help perfd Options

# ACCESS

Root and the members of the group *perfd* may open the socket, and see every
process's totals. Functions, stacks, branches and addresses are for the process's
owner, for root, and for the members of _admin_group_.

# FILES

_/etc/perfd/perfd.conf_
	The settings; see *perfd.conf*(5).

_/run/perfd/perfd.sock_
	The socket.

_/var/lib/perfd/history.db_
	The service's history. Only root and the user *perfd* can read it.

# SIGNALS

*SIGHUP*
	Read the configuration again. If it is wrong, the old one stays.

*SIGTERM*, *SIGINT*
	Write the last samples to the folder of *--state-dir*, if there is one, and
	exit with status 0.

# EXIT STATUS

0 after SIGTERM or SIGINT, 1 for a failure, 2 for wrong usage.

# UNITS

_perfd.service_
	The daemon, as the user *perfd*.

_perfd.socket_
	The socket. The first connection starts the daemon.

_perfd-proxy.service_
	Metrics over TCP, on 127.0.0.1:9799. Off unless you enable it.

# EXAMPLES

@help perfd Examples

# SEE ALSO

*perfctl*(1), *perfd.conf*(5), *perf-record*(1), and the manual in _share/doc/perfd_
