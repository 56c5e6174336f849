# shellcheck shell=bash
# Completion for nvtxlite, under the bash-completion package. The command says what may follow.
_nvtxlite() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword answer
    _init_completion -n =: || return
    mapfile -t answer < <("${1/#\~\//$HOME/}" --complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)

    local kept=${answer[1]-} whole=$cur
    case ${answer[0]-} in
    program)
        # COMP_WORDS, which is what counts here, is also split at = and :.
        local before joined='' offset=0
        printf -v before %s "${words[@]:0:kept}"
        while ((${#joined} < ${#before})); do joined+=${COMP_WORDS[offset++]}; done
        _command_offset "$offset"
        return
        ;;
    pids) _pids ;;
    files) cur=${cur#"$kept"} && _filedir ;;
    folders) cur=${cur#"$kept"} && _filedir -d ;;
    words) COMPREPLY=("${answer[@]:2}") && COMPREPLY=("${COMPREPLY[@]%%$'\t'*}") ;;
    esac
    # Readline replaces only what follows the last = or : of the word.
    [[ $kept == "${whole%"$2"}"* ]] || return 0
    COMPREPLY=("${COMPREPLY[@]/#/"${kept#"${whole%"$2"}"}"}")
}
complete -F _nvtxlite nvtxlite
