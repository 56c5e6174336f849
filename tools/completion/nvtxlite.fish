# Completion for nvtxlite. The command says what may follow.
function __nvtxlite_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l last (string unescape -- "$typed")
    set -l answer ($words[1] --complete $words[2..] "$last" 2>/dev/null)
    set -l kept "$answer[2]"
    set -l rest (string sub -s (math (string length -- $kept) + 1) -- "$last")
    switch "$answer[1]"
        case program
            set -e words[1..$kept]
            complete -C (string join -- ' ' (string escape -- $words) "$typed")
        case pids
            __fish_complete_pids
        case files
            printf '%s\n' $kept(__fish_complete_path "$rest")
        case folders
            printf '%s\n' $kept(__fish_complete_directories "$rest")
        case words
            printf '%s\n' $kept$answer[3..]
    end
end

complete -c nvtxlite -f -a '(__nvtxlite_complete)'
