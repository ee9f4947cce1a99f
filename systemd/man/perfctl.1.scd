perfctl(1)

# NAME

perfctl - ask perfd where this machine spends its time

# SYNOPSIS

@help perfctl Usage

# DESCRIPTION

perfctl is the client of *perfd*(8). To use it, be root or a member of the group
*perfd*. With *--from* it reads files, and needs neither the daemon nor privileges.

Most commands take a selection: options that say which processes and which range
of time they are about. A sample must match all that are given. With none, a
command covers all that you may see, since perfd started. Times are spelt as for
*journalctl*(1).

# OPTIONS

Every command takes these.

@help perfctl Options

# COMMANDS

@commands

# ENVIRONMENT

*PERFD_SOCKET*
	Where perfd listens, unless *--socket* is given.

*DEBUGINFOD_URLS*
	Servers from which to fetch the debug files of stripped programs.

*NO_COLOR*
	Turns off the colours of *top*.

# EXIT STATUS

0 on success, 1 for a failure, 2 for wrong usage. *record* exits with the status
of the command that it ran.

# SEE ALSO

*perfd*(8), *perfd.conf*(5), and the manual in _share/doc/perfd_
