# Turns --help into scdoc. `parts` names which of Usage, Text, Options and Examples to keep.

function enter(new_part)
{
	if (is_literal)
		print "```"
	if (is_kept)
		print ""
	part = new_part
	is_kept = index(parts, part)
	is_literal = is_kept && (part == "Usage" || part == "Examples")
	if (is_literal)
		print "```"
}

sub(/^Usage: /, "       ") { enter("Usage") }
/^$/ { enter("Text"); next }
/^(Commands|Options|Examples):$/ { enter(substr($0, 1, length($0) - 1)); next }
!is_kept { next }

is_literal {
	sub(part == "Usage" ? "^ *" : "^  ", "")
	gsub(/\\/, "&&")
	print
	next
}

part == "Options" && match($0, /^(  |      |  -[A-Za-z], )--[a-z-]+( [A-Z][A-Z:._=,|]*( |$))?/) {
	option = substr($0, 1, RLENGTH)
	meaning = substr($0, RLENGTH + 1)
	gsub(/^ +| +$/, "", option)
	sub(/^ +/, "", meaning)
	printf "\n*%s*\n\t%s\n", escape(option), escape(meaning)
	next
}

{
	sub(/^ +/, "")
	print (part == "Options" ? "\t" : "") escape($0)
}

END { enter("End") }
