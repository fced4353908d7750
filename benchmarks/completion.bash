# shellcheck shell=bash
# Completes rdmabench's benchmarks and options, which it reads from --help.
_rdmabench() {
  local words
  words=$("$1" --help 2>/dev/null | sed -n '/^Benchmarks:/,/^$/{/^ /s/,//gp}; s/^ .*\(--[a-z-]*\).*/\1/p')
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -F _rdmabench rdmabench
