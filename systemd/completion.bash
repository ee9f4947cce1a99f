# shellcheck shell=bash
# Completion for perfd and perfctl. Commands, options and values are read from their --help.

_perfd_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

# Completes a value that the help calls $1, and describes with $2.
_perfd_value() {
	local word='[[:alnum:]_-]+' text=${2// (the default)/}
	local list="$word((, | or )$word)+"

	case $1 in
	PID) _pids ;;
	USER | UID) _usergroup -u ;;
	PATH | FILE | BINARY | BEFORE | AFTER) _filedir ;;
	KEY | FORMAT | SOURCE | TYPE)
		[[ $text =~ $list ]] && text=${BASH_REMATCH[0]// or / } && _perfd_offer "${text//,/}"
		;;
	esac
}

# Succeeds if $1 is an option that takes a value, and leaves in BASH_REMATCH what the help says.
_perfd_takes_value() {
	local pattern=" $1(, --[a-z-]+)? ([A-Z][A-Z:._]*) +([^"$'\n'"]*)"

	[[ $1 =~ ^-[-[:alpha:]]+$ && $options =~ $pattern ]]
}

# Completes argument number $1, from a usage line such as "add PID FILE | list PID".
_perfd_argument() {
	local forms form names actions=()

	IFS='|' read -ra forms <<<"$(sed -En "1s/^Usage: perfctl $verb //p" <<<"$help" |
		sed -E 's/\[OPTIONS\]|--?[[:alpha:]-]+( [A-Z]+)?//g' | tr -d '[].')"
	for form in "${forms[@]}"; do
		read -ra names <<<"$form"
		if [[ $1 == 0 && ${names[0]-} == [[:lower:]]* ]]; then
			actions+=("${names[0]}")
		elif [[ ${names[0]-} != [[:lower:]]* || ${names[0]} == "${arguments[0]}" ]]; then
			_perfd_value "${names[$1]-}" ''
		fi
	done
	((${#actions[@]} == 0)) || _perfd_offer "${actions[@]}"
}

_perfd_read_help() {
	help=$("$@" --help 2>/dev/null)
	# One line for each option, however its text is wrapped.
	options=$(sed -n '/^Options:/,/^$/p' <<<"$help" | sed -Ez 's/\n {7,}/ /g')
}

_perfd() {
	local cur prev words cword split help options verb='' arguments=() i

	_init_completion -s || return
	_perfd_read_help "$1"
	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		elif _perfd_takes_value "${words[i]}"; then
			((i++))
		elif [[ ${words[i]} != -* && $verb ]]; then
			arguments+=("${words[i]}")
		elif [[ ${words[i]} != -* ]]; then
			verb=${words[i]}
			_perfd_read_help "$1" "$verb"
		fi
	done

	if _perfd_takes_value "$prev"; then
		_perfd_value "${BASH_REMATCH[2]}" "${BASH_REMATCH[3]}"
	elif [[ $split == true ]]; then
		return
	elif [[ $cur == -* || ${1##*/} == perfd ]]; then
		_perfd_offer "$(sed -En 's/^ +(-., )?(--[a-z-]+).*/\2/p' <<<"$options")"
	elif [[ $verb && $verb != help ]]; then
		_perfd_argument ${#arguments[@]}
	else
		_perfd_offer "$(sed -En '/^Commands:/,/^$/s/^  ([a-z-]+) .*/\1/p' <<<"$help")"
	fi
}

complete -F _perfd perfd perfctl
