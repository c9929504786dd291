# shellcheck shell=bash
# Bash completion for probe.
# Names come from untrusted binaries, so they never pass through `compgen -W`, which expands them.

# Offers the lines of standard input that start with $1, each after the prefix $2.
_probe_offer() {
	local word

	while IFS= read -r word; do
		[[ $word == "$1"* ]] || continue
		[[ $quoted ]] || printf -v word %q "$word"
		[[ $word != *\'* ]] && COMPREPLY+=("${2-}$word")
	done
}

_probe_ask() {
	"$command" "${target[@]}" "$@" 2>/dev/null
}

_probe_options() {
	"$command" --help | grep -oE -- '--(\[no-\])?[a-z][a-z-]*' |
		sed -E 's/--\[no-\](.*)/--\1\n--no-\1/' | sort -u
}

_probe_sources() {
	(cd "$sources" 2>/dev/null && compgen -f -- "$1") |
		grep -E '\.(c|h|cc|cpp|cxx|hh|hpp|rs|go|S)$'
	(cd "$sources" 2>/dev/null && compgen -d -S / -- "$1")
}

_probe_variables() {
	_probe_offer "$2" "${3-}" < <(
		_probe_ask -V "$1" --externs | awk -F '\t' '/^\t\t/ && NF > 3 { print $NF }' | sort -u
		# shellcheck disable=SC2016 # probe's own names
		printf '%s\n' '$params' '$vars' '$retval' '$duration' '$cputime' '$results' '$goid'
	)
}

_probe_spec() {
	local function=${cur%%@*}

	case $cur in
	*' '*) _probe_variables "${cur%% *}" "${cur##* }" "${cur% *} " ;;
	*@*)
		_probe_offer "${cur#*@}" "$function@" < <(_probe_ask --json -D "$function" |
			grep -oE '"file": *"[^"]*' | sed 's|.*["/]||' | sort -u)
		;;
	*)
		_probe_offer "$cur" < <(_probe_ask -F "$cur*")
		[[ -z $cur ]] || _probe_offer "$cur" < <(_probe_sources "$cur")
		[[ ${COMPREPLY[0]-} != */ ]] || compopt -o nospace 2>/dev/null
		;;
	esac
}

_probe_events() {
	_probe_offer "$cur" < <("$command" -l 2>/dev/null |
		awk -v typed="$cur" '$1 ~ /:/ { print $1; if (typed) { sub(/.*:/, "", $1); print $1 } }')
}

# Reads the target, the source folder and the probe point from the words before the cursor.
_probe_read_words() {
	local i word value

	for ((i = 1; i < cword; i++)); do
		word=${words[i]//[\'\"]/} value=${words[i + 1]//[\'\"]/}
		[[ $word != --*=* ]] || value=${word#*=}
		value=${value/#\~\//$HOME/}
		case ${word%%=*} in
		--) _command_offset $((i + 1)) && return 1 ;;
		-[xkmp] | --exec | --vmlinux | --module | --pid | --target-ns | --symfs)
			target+=("${word%%=*}" "$value")
			;;
		-s | --source) sources=$value ;;
		-[aDdLV] | --add | --definition | --del | --line | --vars | --trace | --calls | --disasm) ;;
		--filter | --max-probes | --where | --duration | --max-hits | --import | --returns | --cgroup) ;;
		--engine | --format | --max-rate | --trace-plan | --from | --to | --within | --profile) ;;
		--hist | --by | --sort | --top | --interval | --depth | --also | --watch | --print) ;;
		-*) continue ;;
		/*) target+=(-x "$word") && continue ;;
		*) point=${point:-$word} && continue ;;
		esac
		[[ $word == --*=* ]] || i=$((i + 1))
	done
}

_probe() {
	# shellcheck disable=SC2034 # _init_completion sets split
	local cur prev words cword split command=$1 target=() sources=. point='' quoted=''

	_init_completion -s -n ':@><' || return
	_probe_read_words || return 0
	[[ $cur != [\'\"]* ]] || quoted=1 cur=${cur:1}
	case $prev in
	-[xkm] | --exec | --vmlinux | --module | --import | --trace-plan | --objdump) _filedir ;;
	-s | --source | --symfs) _filedir -d ;;
	-p | --pid | --target-ns) _pids ;;
	-[dl] | --del | --list | --refresh) _probe_events ;;
	--returns) _probe_offer "$cur" < <(printf '%s\n' auto instructions kernel) ;;
	--sort) _probe_offer "$cur" < <(printf '%s\n' count sum max mean) ;;
	--format) _probe_offer "$cur" < <(printf '%s\n' perfetto folded lcov) ;;
	--engine) _probe_offer "$cur" < <(printf '%s\n' auto bpf tracefs) ;;
	--filter | --max-probes | --where | --duration | --max-hits | --max-rate | --cgroup) ;;
	--hist | --by | --top | --interval | --depth | --watch | --print) ;;
	*)
		if [[ $cur == -* ]]; then
			_probe_offer "$cur" < <(_probe_options)
		elif [[ $cur == /* ]]; then
			_filedir
		elif [[ $point ]]; then
			_probe_variables "$point" "$cur"
		else
			_probe_spec
		fi
		;;
	esac
	[[ $quoted ]] || __ltrim_colon_completions "$cur"
}
complete -F _probe probe
