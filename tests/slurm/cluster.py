"""Builds a Slurm cluster of two hosts inside the namespaces that scripts/test-slurm made."""

import os
import subprocess
from pathlib import Path

from cli.runs_support import wait_until

# Addresses that are set aside for examples. Only the link between the two hosts has them.
HOSTS = {"node1": "192.0.2.1", "node2": "192.0.2.2"}

CONFIGURATION = """
ClusterName=test
SlurmctldHost=node1
SlurmUser=root
AuthType=auth/none
CredType=cred/none
# A requeued job waits this long.
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PluginDir={plugins}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
NodeName=node[1-2] CPUs=16
PartitionName=all Nodes=ALL Default=YES
"""


def call(*words, **options):
    return subprocess.run([str(word) for word in words], check=True, text=True, timeout=300,
                          stdout=subprocess.PIPE, **options).stdout


def make_hosts(folder):
    """This process becomes node1. Returns the words that run a command on node2."""
    # Never on the machine's own network, or with its own name.
    assert os.getppid() == 1 and call("ip", "-brief", "address").split() == ["lo", "DOWN"], (
        "run this through scripts/test-slurm")
    lines = [f"{address} {name}\n" for name, address in {"localhost": "127.0.0.1", **HOSTS}.items()]
    (folder / "hosts").write_text("".join(lines))
    call("mount", "--bind", folder / "hosts", "/etc/hosts")
    second = subprocess.Popen(
        ["unshare", "--net", "--uts", "sh", "-c", "echo; exec sleep infinity"],
        stdout=subprocess.PIPE)
    second.stdout.readline()
    on_second = ["nsenter", "--target", str(second.pid), "--net", "--uts"]
    call("ip", "link", "add", "name", "eth0", "type", "veth",
         "peer", "name", "eth0", "netns", second.pid)
    for prefix, (name, address) in zip(([], on_second), HOSTS.items()):
        call(*prefix, "hostname", name)
        call(*prefix, "ip", "address", "add", f"{address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            call(*prefix, "ip", "link", "set", device, "up")
    return on_second


def start_slurm(folder, on_second):
    slurm = Path(os.environ["SLURM_FOLDER"]) / "usr"
    (plugins,) = slurm.glob("lib/*/slurm-wlm")
    for name in ("state", *HOSTS):
        (folder / name).mkdir()
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, plugins=plugins))
    os.environ.update(SLURM_CONF=str(folder / "slurm.conf"), LD_LIBRARY_PATH=str(plugins),
                      PATH=f"{slurm}/bin:{os.environ['PATH']}")
    node = [slurm / "sbin/slurmd-wlm", "-D", "-d", slurm / "sbin/slurmstepd-wlm"]
    with open(folder / "daemons.log", "w") as log:
        for words in ([slurm / "sbin/slurmctld-wlm", "-D"], node, on_second + node):
            subprocess.Popen(words, stdout=log, stderr=log)
    wait_until(lambda: call("sinfo", "--noheader", "--format=%t %D") == "idle 2\n", seconds=60)
