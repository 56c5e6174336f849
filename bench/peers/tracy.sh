# shellcheck shell=sh
# tracy.sh CAPTURE OUTPUT PROGRAM...: runs a program with tracy-capture beside it.
capture=$1 output=$2
shift 2

"$capture" -a 127.0.0.1 -p "$TRACY_PORT" -o "$output" >&2 &
"$@" || {
    status=$?
    kill $!
    exit $status
}
wait $!
