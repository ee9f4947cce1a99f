# Makes plain text stand for itself in scdoc.
function escape(text)
{
	gsub(/[\\*_`]/, "\\\\&", text)
	sub(/^[-#.|[\]:;]/, "\\\\&", text)
	return text
}
