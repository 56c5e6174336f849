# shellcheck shell=bash
# lttng.sh OUTPUT BUFFERS PROGRAM...: records a program under a session daemon of its own.
set -eu
output=$1 buffers=$2
shift 2

# A member of the tracing group would otherwise talk to the system's daemon.
control() { lttng --no-sessiond --group=root "$@" >&2; }

# This returns once the daemon is ready.
lttng-sessiond --no-kernel --quiet --background
read -r daemon <"$LTTNG_HOME/.lttng/lttng-sessiond.pid"
trap 'kill "$daemon"' EXIT

control create pairs --output="$output" --shm-path="$buffers"
# By default a full buffer discards events.
control enable-channel --userspace --blocking-timeout=inf --subbuf-size=1M --num-subbuf=4 ranges
control enable-event --userspace --channel=ranges 'pairs:*'
# Without it, nothing says which pop ends which push.
control add-context --userspace --channel=ranges --type=vtid
control start

start=${EPOCHREALTIME//[^0-9]/}
LTTNG_UST_ALLOW_BLOCKING=1 LTTNG_UST_REGISTER_TIMEOUT=60000 "$@"
# Closing the files takes a fixed wait in the daemon, which is left out in LTTng's favour.
echo "recording_ns $((1000 * (${EPOCHREALTIME//[^0-9]/} - start)))"
control destroy
