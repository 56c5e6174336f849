# shellcheck shell=bash
# Shared by the scripts in this folder. Sourcing it moves to the root of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export NVTXLITE_BUILD=${NVTXLITE_BUILD:-$PWD/build}
PATH=$PWD/.deps/tools/bin:$PWD/.deps/venv/bin:$PATH

say() {
    echo "$*" >&2
}

# Runs a command, and shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1 </dev/null) && return
    say "$output"
    say "Failed: $*"
    return 1
}

conda=$(type -P micromamba mamba conda | head -n 1 || true)

# conda_packages FOLDER SPEC...: the folder keeps a list of the specs that it satisfies.
conda_packages() {
    local prefix spec missing=() verb=create
    prefix=$(realpath -m "$1")
    shift
    for spec in "$@"; do
        grep -qsxF "$spec" "$prefix/.specs" || missing+=("$spec")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]} from conda-forge ..."
    if [[ -f $prefix/.specs ]]; then verb=install; else rm -rf "$prefix"; fi
    quietly "$conda" "$verb" -y -p "$prefix" --override-channels -c conda-forge "$@" || return
    printf '%s\n' "${missing[@]}" >>"$prefix/.specs"
}

# Configures the build folder with the given CMake options. One that exists keeps its generator.
configure() {
    CMAKE_GENERATOR=Ninja quietly cmake -S . -B "$NVTXLITE_BUILD" "$@"
}

build() {
    say "Building in ${NVTXLITE_BUILD#"$PWD"/}/ ..."
    configure "$@"
    quietly cmake --build "$NVTXLITE_BUILD" --parallel "$(nproc)"
}
