#!/usr/bin/env bash
# Runs a command beside a real one-node Slurm, and then stops that Slurm.
#
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client munge iproute2
#   benchmarks/slurm_node.sh python -m benchmarks.slurm_check
#
# Needs root. Everything runs in new namespaces: there is no network but loopback, and no process
# outlives the command. Jobs in the partition `urgent` pre-empt those in `normal`.
set -euo pipefail
if [ $$ != 1 ]; then
  exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo  # With 127.0.0.1 alone, glibc resolves no name for Slurm.

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir "$state/controller" "$state/node"

mungekey --create --keyfile "$state/munge.key"
munged --key-file "$state/munge.key" --socket "$state/munge.socket" \
  --pid-file "$state/munge.pid" --log-file "$state/munge.log" --seed-file "$state/munge.seed"

export SLURM_CONF="$state/slurm.conf"
cat >"$SLURM_CONF" <<EOF
ClusterName=ginrl
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
# A requeued job waits until its old credential has expired.
AuthInfo=socket=$state/munge.socket,cred_expire=10
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
SlurmdParameters=config_overrides
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
PartitionName=normal Nodes=localhost PriorityTier=1 Default=YES
PartitionName=urgent Nodes=localhost PriorityTier=2
EOF
slurmctld
slurmd

for _ in {1..30}; do
  if [ "$(sinfo --noheader --partition normal --format %T)" = idle ]; then
    "$@"
    exit
  fi
  sleep 1
done
tail "$state"/*.log >&2
exit 1
