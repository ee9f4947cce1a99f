perfd.conf(5)

# NAME

perfd.conf - settings of the perfd profiler

# SYNOPSIS

_/etc/perfd/perfd.conf_

# DESCRIPTION

Each line is _NAME_ = _VALUE_. A comment starts with # or ;. The file and every
setting in it are optional, and options on the command line override them.

*perfd --check-config* checks the file. *systemctl reload perfd* applies it; if a
line is wrong, the reload fails, the journal names the line, and the old settings
stay in force.

*perfctl status* shows how much of each limit is in use, and how often it was
reached.

# SETTINGS

Each is shown with its default.

@settings

# SEE ALSO

*perfd*(8), *perfctl*(1)
