"""The engine: classifies messages and correlates them into causes. It takes and returns frames, with no I/O.

Words used throughout:

- subject: the thing that rows are about, such as one pod, node, job or node group.
- fact: one stored version of a Kubernetes object or event. A life is all the versions of one uid.
- on record: present in the stored facts. Something that is not on record may still exist in the cluster.
- coverage, look: the times at which a watcher or a file listed a kind, so that an absent object was really
  absent.
- signal: a classified message or state of a subject. `observe/signals.py` lists their roles.
- verdict: a scheduler's or a queue's reason for not placing a pod or job, such as a FailedScheduling event.
- refusal: an autoscaler's reason for not adding a node, such as a NotTriggerScaleUp event.
- fault: something wrong other than a wait, such as a crash or a failed image pull.
- evidence: a signal after it has been checked against the nodes, pools or scale-ups of its time.
- window: the time range of one cluster that is being recomputed.
"""
