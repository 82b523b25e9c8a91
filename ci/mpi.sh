#!/usr/bin/env bash
# Runs the demo as four real MPI ranks, then shows, traces and compares their files.
# shellcheck source=ci/environment.sh
source "$(dirname "$0")/environment.sh"

ci/install.sh openmpi-bin

step the demo under mpirun
cargo build -p timemark-cli
timemark=$target/debug/timemark

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# job FOLDER SIZE...: runs a rank for each size of grid, and saves their profiles in FOLDER.
job() {
    # shellcheck disable=SC2016 # Each rank's own shell picks its size.
    local rank='sizes=("${@:2}")
        exec "$0" demo --device host --steps 20 --size "${sizes[OMPI_COMM_WORLD_RANK]}" \
            --save "$1/run-{rank}.json"'
    # CI often runs as root, on fewer than four cores. The ranks all stay on this machine.
    timeout 300 mpirun --allow-run-as-root --oversubscribe --host localhost -n $(($# - 1)) \
        bash -c "$rank" "$timemark" "$@" >log 2>&1 || die "the demo failed under mpirun: $(cat log)"
}

# gate STATUS ARGUMENT...: compares, which must exit with STATUS, and keeps the table.
gate() {
    local status=0
    "$timemark" compare "${@:2}" | tee table || status=$?
    [[ $status == "$1" ]] || die "compare ${*:2} exited $status, and not $1"
}

# A rank that the processes inherit must not give them all one file.
RANK=0 WORLD_SIZE=2 job old-1 24 24 24 24
files=(old-1/*)
[[ ${files[*]##*/} == "run-0.json run-1.json run-2.json run-3.json" ]] ||
    die "the ranks saved ${files[*]}"

"$timemark" show "${files[@]}" | tee table
grep -q '^4 ranks   20 steps' table || die "the table is not of 4 ranks and 20 steps"
grep -Eq '^  flux +4 +80 .* rank [0-3] .* 100%' table ||
    die "flux lacks its 80 calls on 4 ranks, its slowest rank or its step maxima"

"$timemark" trace "${files[@]}" -o trace.json
[[ $(grep -c '"process_name".*"rank [0-3]"' trace.json) == 4 ]] ||
    die "the trace lacks a process for each rank"

step the gate on jobs
job old-2 24 24 24 24
# A hundred times the cells, so that no load on this machine can hide it.
job slow-1 24 24 240 24
job slow-2 24 24 240 24
gate 0 old-1 old-1
gate 1 --old old-1 old-2 --new slow-1 slow-2
grep -q '^2 old runs (8 ranks) against 2 new runs (8 ranks)' table ||
    die "the files were not sorted into two jobs a side"
grep -Eq '^flux .* slower +rank 2( |$)' table || die "the gate does not name rank 2 as slower"

gate 1 --old old-1 --new old-1/run-[012].json
grep -q 'no file of rank 3' table || die "the gate does not name the absent rank"

job old-2 24 24
gate 1 old-1 old-2
grep -q 'a mix of unlike jobs' table || die "the gate does not name a job saved over another"
