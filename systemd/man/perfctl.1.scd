perfctl(1)

# NAME

perfctl - ask perfd where this machine spends its time

# SYNOPSIS

@help perfctl Usage

# DESCRIPTION

perfctl is the client of *perfd*(8). To use it, be root or a member of the group
*perfd*.

# OPTIONS

Every command takes these.

@help perfctl Options

# COMMANDS

@commands

# EXIT STATUS

0 on success, 1 for a failure, 2 for wrong usage.

# SEE ALSO

*perfd*(8), *perfd.conf*(5), and the manual in _share/doc/perfd_
