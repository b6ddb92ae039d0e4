#compdef stint
# Completion of stint for zsh. stint itself knows its commands, flags and jobs.
local -a answer whole starts
local line
answer=("${(@f)$(${(Q)~words[1]} --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
compset -P 1 '--*='
case $answer[1] in
  files) _files ;;
  folders) _files -/ ;;
  words)
    for line in "${(@)answer[2,-1]}"; do
      line=${${line//:/\\:}%$'\t'}
      if [[ $line == *_ ]]; then starts+=("$line"); else whole+=("${line/$'\t'/:}"); fi
    done
    _describe stint whole -- starts -S ''
    ;;
esac
