"""Patterns that recognise a machine's log, show how far its boot got, and show a failure of unknown cause.

They follow the same rules as those in `cause_details.py`.
"""

from whypending.model.catalogue.cause_details import signs

REGISTERED = (
    "successfully registered node",
    "node was previously registered",
    "node ready and registered",
    "this node has joined the cluster",
)
# The machine has all that its kubelet needs. That does not yet mean that it joins.
BOOTSTRAPPED = (r"init\.go:\d{1,4}.{0,20}done!", r"\[eks-bootstrap\] info: complete!")

# Boot steps and the lines that show them. The key is the wording used when a log lacks the step.
STEPS = {
    "the kernel's start": (r"linux version \d",),
    "the end of the start-up scripts": (
        *BOOTSTRAPPED,
        r"cloud-init v\. \S{1,60} finished",
        "reached target .{0,40}multi-user",
        "finished running startup scripts",
    ),
    "any line of the kubelet": (r"kubelet(\[\d+\])?: ", r"kubelet\w{0,30}\.go:"),
}

# Lines that only a machine writes while it boots.
BOOT = (
    *REGISTERED,
    r"linux version \d",
    r"cloud-init(\[\d+\]:| v\. \d)",
    r"\.py\[(warning|debug|info)\]",
    "unhandled unknown content-type",
    "/var/lib/cloud/instance",
    "-packages/cloudinit/",
    r"\[ +ok +\] (started|reached|finished)",
    "dependency failed for ",
    r"\[failed\] failed to start",
    r"\[eks-bootstrap\]",
    r"(nodeadm|sundog|pluto|early-boot-config|configure(-helper)?\.sh|startup-script)\[\d+\]:",
    r"init/init\.go:\d",
    "node registration checker",
    "attempting to register node",
    "enable succeeded:",
)
# Lines that a machine writes at any time.
MACHINE = (
    r"(kubelet|systemd|containerd|user-data)(\[\d+\])?: ",
    r"kubelet\w{0,30}\.go:\d",
    # The stamps of the journal and of the kernel.
    r":\d\d:\d\d [\w.-]{1,100} [\w.@-]{1,40}\[\d+\]: ",
    r"\[ {0,8}\d{1,7}\.\d{6}\] ",
)

FAILURES = signs(
    "failed to run kubelet",
    "unable to register node",
    r'"level": ?"fatal".{0,100}main\.go.{0,20}"msg": ?"command failed"',
    r"nodeadm\[\d+\]: fatal",
    r"(pluto|sundog|netdog|early-boot-config)\[\d+\]:.{0,200}(error|failed)",
    r"\[eks-bootstrap\] error",
    "got error running nodeup",
    "node not registered after",
    "not able to confirm if the node is ready",
) + signs(
    "failed to start .{0,40}(kubelet|nodeadm|containerd|cloud-fina|cloud user/final|bottlerocket|nvidia)",
    r"kubelet\.service:? (failed|entered failed state|main process exited)",
    "getting credentials: exec",
    "dependency failed for .{0,20}(kubelet|nodeadm|bottlerocket)",
    is_common=True,
)
