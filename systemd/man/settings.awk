# Turns the sample configuration into scdoc: a comment describes the setting below it.

/^## / { print $0 "\n" }
/^$/ { meaning = "" }
/^# / { meaning = meaning "\t" escape(substr($0, 3)) "\n" }
/^#[a-z]/ { printf "*%s* = %s\n%s\n", escape(substr($1, 2)), escape($3), meaning }
