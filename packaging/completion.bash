# shellcheck shell=bash
# Completion of stint for bash. stint itself knows its commands, flags and jobs.
_stint() {
  local typed=() answer i word current=$2
  # bash breaks words at = and :, and stint takes them whole.
  for ((i = 1; i <= COMP_CWORD; ++i)); do
    word=${COMP_WORDS[i]}
    ((i < COMP_CWORD)) || [[ $word == [=:] ]] || word=$current
    if ((i > 1)) && [[ $word == [=:] || ${COMP_WORDS[i - 1]} == [=:] ]]; then
      typed[-1]+=$word
    else
      typed+=("$word")
    fi
  done
  mapfile -t answer < <("${1/#\~/$HOME}" --complete "${typed[@]}" 2>/dev/null)
  COMPREPLY=()
  case ${answer[0]:-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    words)
      for word in "${answer[@]:1}"; do COMPREPLY+=("${word%%$'\t'*}"); done
      [[ ${COMPREPLY[0]:-} != *_ ]] || compopt -o nospace
      ;;
  esac
}
complete -F _stint stint
