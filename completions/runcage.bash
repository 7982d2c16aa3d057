# Completion for bash. It reads the program's own --help, so it cannot fall behind.

_runcage() {
	local program=${COMP_WORDS[0]} current=${COMP_WORDS[COMP_CWORD]}
	local previous=${COMP_WORDS[COMP_CWORD - 1]} path=() root=() help word i words
	help=$("$program" --help 2>/dev/null)

	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		[[ $word != -- ]] || return 0
		[[ $word != --root ]] || root=(--root "${COMP_WORDS[i + 1]}")
		if [[ $word != -* && $help = *$'\n'"  $word "* ]]; then
			path+=("$word")
			help=$("$program" "${path[@]}" --help)
		fi
	done

	if [[ $previous = --profile ]]; then
		words="untrusted networked service oci"
	elif [[ $current = -* ]]; then
		words=$(sed -En 's/^  (-., |    )(--[a-z0-9-]+).*/\2/p' <<<"$help")
	elif [[ $previous = --* && $help = *" $previous "[!\ ]* ]]; then
		return 0
	elif [[ $help = *$'\nCommands:\n'* ]]; then
		words=$(sed -En '/^Commands:/,/^$/s/^  ([a-z]+).*/\1/p' <<<"$help")
	elif [[ ${help%%$'\n'*} =~ \]\ \[?ID ]]; then
		words=$("$program" "${root[@]}" list --quiet 2>/dev/null)
	fi
	mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$current")
}

complete -o default -F _runcage runcage runcage-networked runcage-service runcage-oci
