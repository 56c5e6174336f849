#compdef nvtxlite
# The command says what may follow.
local -a answer offers
answer=("${(@f)$(${(Q)~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")

if [[ $answer[1] == program ]]; then
    shift $answer[2] words
    (( CURRENT -= answer[2] ))
    _normal
    return
fi
compset -p ${#answer[2]}
case $answer[1] in
pids) _pids ;;
files) _files ;;
folders) _files -/ ;;
words)
    offers=(${${${answer[3,-1]}%$'\t'}/$'\t'/:})
    _describe -t words 'word' offers
    ;;
esac
