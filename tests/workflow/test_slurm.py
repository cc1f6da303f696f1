"""A sweep through a real Slurm, which the test starts in a network namespace of its own."""

import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from commands import PROGRAM, SMALL

import evidence_fw as ef

NEEDED = ("slurmctld", "slurmd", "sbatch", "munged", "mungekey", "unshare", "ip")
pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, NEEDED)) or os.geteuid() != 0,
    reason="needs Slurm, and root to start it",
)

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MaxArraySize=2
SchedulerParameters=batch_sched_delay=0
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=short Nodes=ALL Default=YES State=UP
"""
WITH_CLUSTER = """\
set -e
ip link set lo up
ip addr add 127.0.0.2/8 dev lo
home=$(dirname "$SLURM_CONF")
mkdir "$home/state" "$home/spool"
mungekey -c -k "$home/munge.key"
exec 3>"$home/daemons.log"
munged -F -f --key-file="$home/munge.key" --socket="$home/munge.sock" \
    --pid-file="$home/munge.pid" --seed-file="$home/munge.seed" >&3 2>&3 &
trap 'kill $(jobs -p); wait' EXIT
until [ -S "$home/munge.sock" ]; do sleep 0.1; done
slurmctld -D >&3 2>&3 &
slurmd -D >&3 2>&3 &
timeout 60 bash -c 'until sinfo -h 2>&1 | grep -q idle; do sleep 0.2; done'
timeout 300 "$@"
"""


def on_a_cluster(*command):
    with TemporaryDirectory() as home:  # a socket's path must be short
        config = Path(home, "slurm.conf")
        config.write_text(CONFIG.format(home=home, host=socket.gethostname().split(".")[0]))
        return subprocess.run(
            ["unshare", "--net", "bash", "-c", WITH_CLUSTER, "bash", *command],
            env=os.environ | {"SLURM_CONF": str(config)},
            capture_output=True,
            text=True,
        )


def test_a_sweep_runs_through_slurm_and_is_logged_from_here(store):
    Path("study.yaml").write_text(
        "output: my größe (1)\n"
        "launcher:\n"
        "  name: slurm\n"
        "  partition: short\n"
        "  setup: ['touch job-${SLURM_ARRAY_TASK_ID}']\n"
        "sweep:\n"
        "  seed: [0, 1]\n",
        "utf-8",
    )
    done = on_a_cluster(*PROGRAM, "run", "study.yaml", *SMALL, *store.words)
    assert done.returncode == 0, done.stderr

    assert sorted(path.name for path in Path().glob("job-*")) == ["job-0", "job-1"]
    here = ef.run(*SMALL, "seed=1", "tracking=off")
    assert ef.open_sweep("my größe (1)")["log_evidence"].sel(seed=1) == here.log_evidence_
    assert [run.info.status for run in store.runs()] == ["FINISHED"] * 3
    sent = [path for path in Path("my größe (1)/.submitit").rglob("*") if path.is_file()]
    assert sent
    assert not any(b"mlflow.db" in path.read_bytes() for path in sent)


# The first job to start suspends itself, and the second breaks before Python starts.
TROUBLED = """\
output: out
tracking: off
model.regressor._target_: own_peer.Peer
launcher:
  name: slurm
  setup:
    - if mkdir first 2>/dev/null; then scontrol suspend $SLURM_JOB_ID
    - elif mkdir second 2>/dev/null; then echo "no such module" >&2; exit 1; fi
sweep:
  seed: range(3)
"""
FROM_A_JOB = """\
sbatch --ntasks=2 --mem-per-cpu=500 --output=outer.log --wrap "$1"
until [ "$(squeue -h -o %T | sort | xargs)" = "RUNNING SUSPENDED" ]; do
    [ -n "$(squeue -h)" ] || exit 1
    sleep 0.3
done
sleep 3
scontrol resume "$(squeue -h -t SUSPENDED -o %i)"
while [ -n "$(squeue -h)" ]; do sleep 0.3; done
"""


def test_a_sweep_inside_sbatch_outgrows_an_array_and_outlasts_a_suspension():
    Path("study.yaml").write_text(TROUBLED)
    Path("own_peer.py").write_text("from sklearn.linear_model import BayesianRidge as Peer")
    sweep_command = shlex.join([*PROGRAM, "run", "study.yaml"])
    done = on_a_cluster("bash", "-c", FROM_A_JOB, "bash", sweep_command)
    printed = Path("outer.log").read_text()
    assert done.returncode == 0, done.stderr + printed
    sweep = ef.open_sweep("out")
    assert sorted(sweep["status"].values) == ["failed", "finished", "finished"]
    assert "no such module" in max(sweep["error"].values)
    assert "Failed (1)" in printed


def test_slurms_refusal_is_passed_on():
    done = on_a_cluster(*PROGRAM, "run", "-m", "launcher=slurm", "launcher.partition=absent")
    assert done.returncode == 1
    assert "could not be submitted" in done.stderr
    assert "Traceback" not in done.stderr
