# One trial of `explain` on a planted cause, for causes.bats and scripts/causes. Both need PROGRAMS,
# and a current folder on a disk.
# shellcheck shell=bash disable=SC2016 # jq has the variables

# make_group CONTROLLER: makes a cgroup within this shell's own, and exports it as PLANTED_GROUP.
make_group() {
    local root=/sys/fs/cgroup
    if [[ -d $root/$1 ]]; then
        root+=/$1$(sed -En "s/^[0-9]+:([^:]*,)?$1(,[^:]*)?://p" /proc/self/cgroup)
    else
        mountpoint -q $root || mount -t cgroup2 none $root
        echo "+$1" >$root/cgroup.subtree_control
    fi
    export PLANTED_GROUP=${root%/}/planted-$BASHPID
    mkdir "$PLANTED_GROUP"
}

# Exports a cgroup that can limit reads, and the disk of the current folder as PLANTED_DISK.
slow_disk() {
    local device
    device=/sys/dev/block/$(stat -c %Hd:%Ld .)
    [[ ! -e $device/partition ]] || device+=/..
    PLANTED_DISK=$(<"$device/dev")
    export PLANTED_DISK
    if [[ -d /sys/fs/cgroup/blkio ]]; then make_group blkio; else make_group io; fi
}

# The sentence may lead with a wait for a CPU, if the kernel's own count bears that out, or with
# stolen time, which is the kernel's own count. The planted cause must then come second.
JUDGE='$truth[0] as $truth
    | (map(select(.label == $truth.label))[0] // {cause: "unknown", sentence: "It is not among the slowest."})
    | . as $row | (.waited_for // "") as $object
    | (.cause == "stolen" or .cause == "cpu" and $truth.cause != "cpu"
        and $truth.run_delay_ns > .runnable_ns / 2) as $was_delayed
    | (.sentence | test($truth.words) and contains($truth.waited_for)) as $has_words
    | (.cause == $truth.cause and ($object | contains($truth.waited_for))
        and ($truth.root_tid == 0 or .root_tid == $truth.root_tid)) as $has_keys
    | if $has_words and ($has_keys or $was_delayed) then "named"
      elif $was_delayed or .cause == "unknown" then "unsure"
      elif .cause == $truth.cause and ($object == "" or ($object | contains($truth.waited_for)))
        and ($truth.root_tid == 0 or .root_tid == null or .root_tid == $truth.root_tid) then "unsure"
      else "wrong" end
    | "\(.) \($row.sentence)"'

# trial KIND SEED: prints "named", "unsure" or "wrong", and the sentence. It is unsure if it is true,
# but leaves out the cause, its object or its root.
trial() {
    local status=0 PLANTED_GROUP=
    [[ $1 != cpu-quota ]] || make_group cpu
    [[ $1 != memory-limit ]] || make_group memory
    [[ $1 != cold-* ]] || slow_disk
    swtrace record --quiet -- "$PROGRAMS/planted" "$1" "$2" >truth.json 2>errors || status=$?
    rm -f ./*.dat
    [[ ! $PLANTED_GROUP ]] || rmdir "$PLANTED_GROUP"
    if ((status)) || ! swtrace explain --slowest 20 --format jsonl 2>errors >rows.json; then
        cat errors >&2
        return 1
    fi
    jq -rs --slurpfile truth truth.json "$JUDGE" rows.json
}
