#!/usr/bin/env bash
# Start a real single-node SLURM and run the test study through profiles/slurm. Takes about five minutes.
#
# Run as root on Debian, after `make test` has built .venv and
#   apt-get install slurmctld slurmd slurm-client slurmdbd munge mariadb-server-core mariadb-client-core iproute2
# Everything runs in namespaces of its own: the daemons see no network, leave /etc/slurm as it is, and end with
# this script.
set -euo pipefail

if [[ $$ != 1 ]]; then
    exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc bash "$0"
fi

repo="$(realpath "$(dirname "$0")/..")"
work="$(mktemp -d)"
echo "Working in $work"
cd "$work"

retry_until_success() {
    for _ in {1..60}; do
        "$@" &>/dev/null && return
        sleep 1
    done
    echo "Timed out waiting for: $*; see the logs in $work" >&2
    return 1
}

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # SLURM's name look-up wants an address besides 127.0.0.1
mkdir etc state spool study
mount --bind etc /etc/slurm # the default path, since job steps lose SLURM_CONF
mount -t tmpfs tmpfs /run
mkdir /run/munge /run/mysqld

cat >etc/slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=localhost
AccountingStorageTRES=gres/gpu
GresTypes=gpu
NodeName=localhost CPUs=4 RealMemory=16000 Gres=gpu:2
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
END
# SLURM only schedules these dummy devices; torch finds no CUDA and trains on the CPU.
printf 'Name=gpu File=%s\n' /dev/null /dev/zero >etc/gres.conf
cat >etc/slurmdbd.conf <<END
DbdHost=localhost
SlurmUser=root
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
END
chmod 600 etc/slurmdbd.conf

mungekey --keyfile munge.key
munged --foreground --force --key-file "$work/munge.key" --seed-file "$work/munge.seed" &>munged.log &
mkdir database
mariadbd --no-defaults --user root --datadir "$work/database" --skip-grant-tables &>mariadbd.log &
retry_until_success mariadb --no-defaults --execute 'select 1'
slurmdbd -D &>slurmdbd.log &
retry_until_success sacctmgr --immediate add cluster test
sacctmgr --immediate add account physics >/dev/null
sacctmgr --immediate add user root account=physics >/dev/null
slurmctld -D &>slurmctld.log &
slurmd -D &>slurmd.log &
retry_until_success bash -c 'sinfo --noheader --format %t | grep -x idle'

cd study
run_study() {
    "$repo/.venv/bin/eprsteer" run --configfile tests/config.yaml --profile profiles/slurm \
        --default-resources slurm_account=physics --slurm-init-seconds-before-status-checks 3 "$@"
}
assert_equal() {
    [[ "$2" == "$3" ]] || { echo "FAILED: $1: got '$2', expected '$3'" >&2 && exit 1; }
}
list_submissions() { sacct --allocations --noheader --parsable2 --starttime now-1days --format "$1"; }

# Two jobs without GPUs. The first attempt fails, since only its mkdir succeeds.
run_study results/test/predictor/weights.nc --config gpu=false --precommand '! mkdir ../tried'
assert_equal "submissions with a GPU, with gpu=false" "$(list_submissions ReqTRES | grep -c gres/gpu)" 0
mapfile -t memory < <(list_submissions ReqMem | tr -d M)
assert_equal "memory on retry" "${memory[1]}" "$((2 * memory[0]))"

run_study --forcerun train_predictor 2>&1 | tee ../study.log
assert_equal "jobs submitted twice" "$(grep -o "output: .*" ../study.log | sort | uniq -d)" ""
assert_equal "a second run" "$(run_study --dry-run 2>&1 | grep -c 'Nothing to be done')" 1
assert_equal "states after the first" "$(list_submissions State | tail +2 | sort -u)" COMPLETED
jobs="$(find results/test/logs -name '*.log' | wc -l)"
submitted="$(list_submissions JobID | wc -l)"
assert_equal "small jobs are grouped" "$((submitted < jobs))" 1
assert_equal "cores of the widest submission" "$(list_submissions ReqCPUS | sort -n | tail -1)" 4
torch_jobs="$(find results/test/logs -path '*/train_*' -name '*.log' ! -name 'svm-*' | wc -l)"
assert_equal "submissions with a GPU" "$(list_submissions ReqTRES | grep -c gres/gpu)" "$torch_jobs"

echo "Passed: $jobs jobs in $submitted submissions, $torch_jobs of them with a GPU."
