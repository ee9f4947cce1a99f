perfd(8)

# NAME

perfd - always-on branch profiler

# SYNOPSIS

@help perfd Usage

# DESCRIPTION

perfd samples call stacks and branch stacks on every CPU with BPF. It takes the
branches from the hardware where that has any, and else works them out by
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

_/var/lib/perfd/history.db_
	The service's history, which no user but root can read.

# SIGNALS

*SIGHUP*
	Read the configuration again. If it is wrong, the old one stays.

*SIGTERM*, *SIGINT*
	Write the last samples to the state folder, if there is one, and exit with
	status 0.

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
