#!/usr/bin/env bash
# Submits the example to a Slurm cluster of one node, and compares its output with one process's.
# It needs root, two CPUs, and Debian's slurmctld, slurmd, slurm-client and munge.
source "$(dirname "$0")/common.sh"
# In namespaces of its own, the cluster is out of the network's reach and ends with this script.
[ $$ = 1 ] || WORK=$WORK exec unshare --net --uts --pid --fork --mount-proc "$0"
hostname localhost
ip link set lo up
ip address add 10.77.0.1/32 dev lo # Without such an address, Slurm resolves no name.

CLUSTER=$WORK/slurm PARTICLES=300000
rm -rf "$CLUSTER"
mkdir -p "$CLUSTER"
cd "$CLUSTER"
export SLURM_CONF=$CLUSTER/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=knncore
SlurmctldHost=localhost
AuthInfo=socket=$CLUSTER/munge.socket
StateSaveLocation=$CLUSTER/state
SlurmdSpoolDir=$CLUSTER/spool
SlurmctldPidFile=$CLUSTER/slurmctld.pid
SlurmdPidFile=$CLUSTER/slurmd.pid
MpiDefault=pmi2
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
TaskPlugin=task/affinity
$(slurmd -C | head -1)
PartitionName=all Nodes=ALL Default=YES
END
mungekey -k munge.key
munged -Ff --key-file munge.key --socket munge.socket --pid-file munge.pid --seed-file munge.seed \
  2>munge.log &
timeout 10 sh -c 'until [ -S munge.socket ]; do sleep 0.1; done'
slurmctld -D 2>slurmctld.log &
slurmd -D 2>slurmd.log &

cp "$ROOT"/docs/examples/particles.* .
timeout 300 sbatch --wait --nodes 1 --cpus-per-task 1 --output job.txt particles.sbatch $PARTICLES
python particles.py $PARTICLES | diff - job.txt
cat job.txt
sinfo --version
