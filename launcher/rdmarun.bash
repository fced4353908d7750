# Bash completion for rdmarun. The options and their choices are read from its help.
# shellcheck shell=bash

_rdmarun() {
  local word=$2 name value i
  local -A takes=([-np]=N [-H]=HOSTS [-host]=HOSTS [-f]=FILE [-hostfile]=FILE [-ppn]=N [-wdir]=FOLDER
    [-configfile]=FILE [--app]=FILE [--rank-by]='slot|node|fill')
  local options=()
  while read -r name value _; do
    [[ $name == -* ]] || continue
    options+=("$name")
    if [[ $value == *'|'* || $value == "${value^^}" ]]; then takes[$name]=$value; fi
  done < <("$1" --help 2>/dev/null)
  takes[--bind-to]=${takes[--bind]-}
  takes[--map-by]='slot|node|hwthread|core|l3cache|numa|socket'

  # Find out whether the word is an option's value, a program's argument, or neither.
  local wanted='' in_program=false
  for ((i = 1; i < COMP_CWORD; i++)); do
    name=${COMP_WORDS[i]}
    if [[ $name == : && $COMP_LINE == *' : '* ]]; then
      in_program=false
    elif [[ $name == [=:] ]]; then # readline splits a word such as a:2 or A=1 in three
      wanted=${takes[${COMP_WORDS[i - 1]}]-VALUE}
    elif [[ -n $wanted ]]; then
      wanted=''
    elif [[ $name == -* ]] && ! $in_program; then
      wanted=${takes[$name]-}
    else
      in_program=true
    fi
  done

  local kind=()
  if $in_program; then
    kind=(-f)
  else
    case $wanted in
      *'|'*) kind=(-W "${wanted//|/ }") ;;
      FILE | PATTERN) kind=(-f) ;;
      FOLDER) kind=(-d) ;;
      COMMAND) kind=(-c) ;;
      NAME*) kind=(-e) ;;
      HOSTS | A,*) kind=(-A hostname) ;;
      '') if [[ $word == -* ]]; then kind=(-W "${options[*]}"); else kind=(-c); fi ;;
      *) return ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen "${kind[@]}" -- "$word")
}

complete -o filenames -F _rdmarun rdmarun
