# What .ci/run and .ci/release share: running stages, and installing Rondo as a user would.
# shellcheck shell=bash
# shellcheck disable=SC2034 # those scripts use the variables

top=$PWD
cores=$(nproc)
failed=0
summary=()
declare -A background=() # the process of each stage that runs there

# Outside the checkout, which an ordinary user may be unable to read.
work=$(mktemp -d) && chmod 755 "$work" || exit
trap 'kill "${background[@]}" 2>/dev/null; rm -rf --one-file-system "$work"' EXIT

# add_to_summary STAGE STATUS TIME
add_to_summary() {
    local result=ok
    [ "$2" = 0 ] || result=FAILED
    summary+=("$(printf '%-32s %-6s %s' "${1//_/ }" $result "$3")")
}

# A stage that fails counts as one failure, unless tests of its own already have.
run_stage() {
    local start=$SECONDS failed_before=$failed status=0
    echo "=== ${1//_/ }"
    "$1" || status=$?
    [ $status = 0 ] || [ $failed -gt $failed_before ] || failed=$((failed + 1))
    add_to_summary "$1" $status "$(printf '%4d s' $((SECONDS - start)))"
}

# Gives a stage the time that the others leave idle, so it must have no deadline of its own.
start_in_background() {
    (
        chrt --idle --pid 0 $BASHPID || renice -n 19 $BASHPID
        "$1"
    ) >"$work/$1.log" 2>&1 </dev/null &
    background[$1]=$!
}

finish_background() {
    local stage status
    for stage in "${!background[@]}"; do
        wait "${background[$stage]}"
        status=$?
        unset "background[$stage]"
        echo "--- ${stage//_/ }"
        cat "$work/$stage.log"
        [ $status = 0 ] || failed=$((failed + 1))
        add_to_summary "$stage" $status "in the background"
    done
}

# run_stages STAGE...: a + before a name puts it in the background, until finish_background.
run_stages() {
    local stage
    for stage; do
        if [[ $stage = +* ]]; then
            start_in_background "${stage#+}"
        else
            run_stage "$stage"
        fi
    done
    finish_background
    printf '%s\n' "=== all stages, $SECONDS s" "${summary[@]}"
}

# as_user FOLDER COMMAND...: runs it there, without root's rights or environment.
as_user() (
    local home=$1 drop=()
    shift
    if [ "$(id -u)" = 0 ]; then
        drop=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
        chown -R nobody:nogroup "$home" || exit
    fi
    cd "$home" && "${drop[@]}" env -i HOME="$home" PATH=/usr/local/bin:/usr/bin:/bin "$@"
)

# try_example FOLDER: deletes FOLDER/source with its build, and then uses FOLDER/prefix.
try_example() {
    mkdir "$1/kept" &&
        (cd "$1/source" && cp -r --parents README.md tests/install tests/support/tap.sh ../kept) &&
        rm -rf "$1/source" && as_user "$1" kept/tests/install/example.sh "$1/prefix"
}

# Clones the last commit.
clone_to() {
    git -c advice.detachedHead=false clone --quiet "file://$top" "$1"
}

# install_clone FOLDER CONFIGURE-ARGUMENT...: from FOLDER/source to FOLDER/prefix.
install_clone() {
    local home=$1
    shift
    clone_to "$home/source" &&
        as_user "$home" source/bootstrap build --prefix="$home/prefix" --enable-werror \
            --without-cuda "$@" >/dev/null &&
        as_user "$home" make -s -C source/build install >/dev/null
}
