# What was done to cause each wait, model-labelled, and what the made-up cloud was asked for and gave.
# A subject stands for itself and its pods. One that is null must have no finding.
ca-autoscaler-dead:
  now: '2026-12-29T04:26:01Z'
  subjects:
    web/frontend-76d9b9fb96-jlh6x: null
    web/frontend-76d9b9fb96-sdk88: null
    ml/train-84f56467b4-q2c9s: {cause: autoscaler_unavailable, state: open, because: 'The autoscaler was killed before the pod came, and its status has been stale for 4 minutes; the pod''s group has room
        to grow.'}
    ml/infer-79794cd8c-ld29q: {cause: autoscaler_unavailable, state: open, because: 'The autoscaler was killed before the pod came, and its status has been stale for 4 minutes; the pod''s group has room
        to grow.'}
ca-balanced-zones:
  now: '2026-12-29T04:20:08Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-dwqjt: null
    web/frontend-67b5798fc7-mb9jl: null
    ml/train-pf7kc:
      cause: waiting_for_node
      state: ended
      also_right: [cloud_stockout]
      because: Zone b was out of stock, and zones a and c brought all six nodes.
    ml/train-k9rj6:
      cause: waiting_for_node
      state: ended
      also_right: [cloud_stockout]
      because: Zone b was out of stock, and zones a and c brought all six nodes.
    ml/train-7phtf:
      cause: waiting_for_node
      state: ended
      also_right: [cloud_stockout]
      because: Zone b was out of stock, and zones a and c brought all six nodes.
    ml/train-82zkd:
      cause: waiting_for_node
      state: ended
      also_right: [cloud_stockout]
      because: Zone b was out of stock, and zones a and c brought all six nodes.
    ml/train-7d6q8:
      cause: waiting_for_node
      state: ended
      also_right: [cloud_stockout]
      because: Zone b was out of stock, and zones a and c brought all six nodes.
    ml/train-p4x8p:
      cause: waiting_for_node
      state: ended
      also_right: [cloud_stockout]
      because: Zone b was out of stock, and zones a and c brought all six nodes.
  ledger:
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-b/instanceGroups/gke-prod-a100-bae28501-grp
    outcome: failed
    requested: 2
    joined: 0
    ready: 0
    nodes: []
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/instanceGroups/gke-prod-a100-a7651e23-grp
    outcome: succeeded
    requested: 2
    joined: 2
    ready: 2
    nodes: [gke-prod-a100-a7651e23-xp8p, gke-prod-a100-a7651e23-yolj]
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-c/instanceGroups/gke-prod-a100-8e1542cb-grp
    outcome: succeeded
    requested: 2
    joined: 2
    ready: 2
    nodes: [gke-prod-a100-8e1542cb-4c39, gke-prod-a100-8e1542cb-xjpt]
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-c/instanceGroups/gke-prod-a100-8e1542cb-grp
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [gke-prod-a100-8e1542cb-kpoc]
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/instanceGroups/gke-prod-a100-a7651e23-grp
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [gke-prod-a100-a7651e23-1p5r]
ca-cluster-unhealthy:
  now: '2026-12-29T04:11:25Z'
  subjects:
    web/frontend-67b5798fc7-rw88l: null
    web/frontend-67b5798fc7-frqth: null
    ml/train-789cd74-lkdkz: {cause: autoscaler_unavailable, state: open, because: 'Five of eight nodes, in another pool, went unready, so the autoscaler stopped all scaling; the pod''s own group is healthy
        and has room.'}
    ml/infer-676554c5dd-d4wpn: {cause: autoscaler_unavailable, state: open, because: 'Five of eight nodes, in another pool, went unready, so the autoscaler stopped all scaling; the pod''s own group is healthy
        and has room.'}
ca-default-eks:
  now: '2026-12-29T04:26:18Z'
  subjects:
    web/frontend-76d9b9fb96-qcf9p: null
    web/frontend-76d9b9fb96-mrw6w: null
    ml/train-98xmw: {cause: waiting_for_node, state: ended, because: One of the 2 of 4 machines that joined took it.}
    ml/train-dlsj8: {cause: waiting_for_node, state: ended, because: One of the 2 of 4 machines that joined took it.}
    ml/train-xwcsc: {cause: node_never_joined, state: open, because: Of 4 machines 2 joined and 2 never registered.}
    ml/train-r9ms2: {cause: node_never_joined, state: open, because: Of 4 machines 2 joined and 2 never registered.}
    ml/etl-5f56ff84c8-47tlw: {cause: node_never_joined, state: ended, because: Its first group's instance never registered; after 15 minutes a second group's node took it.}
    ml/infer-79794cd8c-4nccr:
      cause: node_never_joined
      state: open
      also_right: [autoscaler_max_size]
      because: Two pods want a group whose maximum is 1, and its one instance never registered.
    ml/infer-79794cd8c-rw7tc:
      cause: node_never_joined
      state: open
      also_right: [autoscaler_max_size]
      because: Two pods want a group whose maximum is 1, and its one instance never registered.
  ledger:
  - group: ml-batch-spot-asg
    outcome: failed
    requested: 1
    joined: 0
    ready: 0
    nodes: []
  - group: eks-t4-c489a822-5bb9-65a7-fee3-944ae3a9b5ee
    outcome: failed
    requested: 1
    joined: 0
    ready: 0
    nodes: []
  - group: eks-a10g-ab548c83-505e-13ba-6c36-196afe3de808
    outcome: partial
    requested: 4
    joined: 2
    ready: 2
    nodes: [ip-10-0-10-238.ec2.internal, ip-10-0-241-138.ec2.internal]
  - group: ml-batch-od-asg
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [ip-10-0-152-165.ec2.internal]
ca-expendable:
  now: '2026-12-29T04:24:27Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-24ghh: null
    web/frontend-67b5798fc7-g6v5f: null
    ml/sweep-b97bb96bb-mdd5q: {cause: expendable_priority, state: open, because: 'Priority -100 is below the autoscaler''s cutoff of -10, so its healthy group, which has room to grow, is never scaled for
        it.'}
    ml/sweep-full-5dfc745ff4-pr48d: {cause: expendable_priority, state: open, because: 'Priority -100 is below the autoscaler''s cutoff of -10, so its healthy group, which has room to grow, is never scaled
        for it.'}
ca-fallback:
  now: '2026-12-29T04:35:02Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-9c4ph: null
    web/frontend-67b5798fc7-xktpd: null
    ml/train-dtr44:
      cause: cloud_stockout
      state: ended
      also_right: [waiting_for_node]
      because: The spot group was out of stock; the fallback group's nodes took the pods.
    ml/train-j85kn:
      cause: cloud_stockout
      state: ended
      also_right: [waiting_for_node]
      because: The spot group was out of stock; the fallback group's nodes took the pods.
  ledger:
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/instanceGroups/gke-prod-a100-spot-0d3d0a44-grp
    outcome: failed
    requested: 2
    joined: 0
    ready: 0
    nodes: []
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/instanceGroups/gke-prod-a100-std-e9c6dbc7-grp
    outcome: succeeded
    requested: 2
    joined: 2
    ready: 2
    nodes: [gke-prod-a100-std-e9c6dbc7-hhfm, gke-prod-a100-std-e9c6dbc7-r5fh]
ca-fallback-mid:
  now: '2026-12-29T04:33:55Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-9c4ph: null
    web/frontend-67b5798fc7-xktpd: null
    ml/train-dtr44: {cause: waiting_for_node, state: open, because: 'The spot group was out of stock and the autoscaler has fallen back to a working group, whose nodes are on their way.'}
    ml/train-j85kn: {cause: waiting_for_node, state: open, because: 'The spot group was out of stock and the autoscaler has fallen back to a working group, whose nodes are on their way.'}
ca-healthy-from-zero:
  now: '2026-12-29T04:11:41Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-qws7z: null
    web/frontend-67b5798fc7-ld4t8: null
    ml/train-plxbh: {cause: waiting_for_node, state: ended, because: 'The A100 group went 0->2; nodes registered after 35 s, were Ready 8 s later and had GPUs 8 s after that.'}
    ml/train-vlk8w: {cause: waiting_for_node, state: ended, because: 'The A100 group went 0->2; nodes registered after 35 s, were Ready 8 s later and had GPUs 8 s after that.'}
  ledger:
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/instanceGroups/gke-prod-a100-a7651e23-grp
    outcome: succeeded
    requested: 2
    joined: 2
    ready: 2
    nodes: [gke-prod-a100-a7651e23-8a0n, gke-prod-a100-a7651e23-d17c]
ca-max-nodes-total:
  now: '2026-12-29T04:20:54Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-76d9b9fb96-bvklm: null
    web/frontend-76d9b9fb96-cqrts: null
    ml/train-84f56467b4-rs4fw: {cause: autoscaler_max_size, state: open, because: --max-nodes-total=2 was reached; the pod's group at zero would fit it.}
    ml/typo-6fdb98ff69-cf4z9:
      cause: node_affinity_mismatch
      state: open
      also_right: [autoscaler_max_size]
      because: Its selector names a pool that does not exist; no group, failing or not, would hold it.
ca-max-size:
  now: '2026-12-29T04:10:41Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-6846886dff-s8dcx: null
    web/frontend-6846886dff-s578v: null
    ml/train-bd9gd: {cause: autoscaler_max_size, state: open, because: 'The group grew 1->2, its maximum, and that left this pod out.'}
    ml/train-fgkbk: {cause: autoscaler_max_size, state: open, because: 'The group grew 1->2, its maximum, and that left this pod out.'}
    ml/typo-558f466d78-x858j: {cause: node_affinity_mismatch, state: open, because: 'Its selector names a pool that does not exist; no group, failing or not, would hold it.'}
    ml/huge-75f68cdbcf-862hw: {cause: no_matching_node_group, state: open, because: It asks for more than any group's machine has.}
  ledger:
  - group: aks-a100-76584072-vmss
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [aks-a100-76584072-vmss000001]
ca-never-fits:
  now: '2026-12-29T04:10:00Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-b7snr: null
    web/frontend-67b5798fc7-t2d22: null
    ml/huge-56978d6d4c-46p4d: {cause: no_matching_node_group, state: open, because: It asks for more than any group's machine has.}
    ml/fat-8cbf99486-qvp6t: {cause: no_matching_node_group, state: open, because: It asks for more than any group's machine has.}
    ml/typo-55784c88cf-qg6kd: {cause: node_affinity_mismatch, state: open, because: 'Its selector names a pool that does not exist; no group, failing or not, would hold it.'}
    ml/intolerant-65d8fd7db8-kjf6k: {cause: untolerated_taint, state: open, because: The group at zero that would fit it has a taint that it does not tolerate.}
    ml/etl-7d655cf48-7vtl9: {cause: untolerated_taint, state: open, because: The group at zero that would fit it has a taint that it does not tolerate.}
    ml/bare-596579fb8f-s26q2: {cause: untolerated_taint, state: open, because: The group at zero that would fit it has a taint that it does not tolerate.}
ca-never-ready:
  now: '2026-12-29T04:35:38Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-6846886dff-75lxt: null
    web/frontend-6846886dff-vwnr4: null
    ml/train-644cf97c6-fqn9r: {cause: node_never_ready, state: open, because: The node registered and its network plugin never came up.}
    ml/infer-59cf5785db-w4kcv: {cause: waiting_for_node, state: ended, because: A healthy scale-up of another group brought its node.}
  ledger:
  - group: aks-t4-03831539-vmss
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [aks-t4-03831539-vmss000000]
  - group: aks-a100-76584072-vmss
    outcome: failed
    requested: 1
    joined: 1
    ready: 0
    nodes: [aks-a100-76584072-vmss000000]
ca-never-registers:
  now: '2026-12-29T04:14:31Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-76d9b9fb96-zrtw9: null
    web/frontend-76d9b9fb96-2sjf6: null
    ml/train-7rh4g: {cause: node_never_joined, state: open, because: 'Instances ran and never registered; the autoscaler timed out, removed them and tried again.'}
    ml/train-6vq48: {cause: node_never_joined, state: open, because: 'Instances ran and never registered; the autoscaler timed out, removed them and tried again.'}
    ml/infer-79794cd8c-6hnbp: {cause: waiting_for_node, state: ended, because: A healthy scale-up of another group brought its node.}
  ledger:
  - group: eks-t4-c489a822-5bb9-65a7-fee3-944ae3a9b5ee
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [ip-10-0-99-222.ec2.internal]
  - group: eks-a10g-ab548c83-505e-13ba-6c36-196afe3de808
    outcome: failed
    requested: 2
    joined: 0
    ready: 0
    nodes: []
  - group: eks-a10g-ab548c83-505e-13ba-6c36-196afe3de808
    outcome: failed
    requested: 2
    joined: 0
    ready: 0
    nodes: []
ca-provisioning-request:
  now: '2026-12-29T04:34:13Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-6m9jl: null
    web/frontend-67b5798fc7-nsqcd: null
    ml/train-24wj9: {cause: cloud_stockout, state: open, because: It consumes a ProvisioningRequest whose atomic scale-up was out of stock.}
    ml/train-4n4s7: {cause: cloud_stockout, state: open, because: It consumes a ProvisioningRequest whose atomic scale-up was out of stock.}
    ml/infer-kcxjc: {cause: waiting_for_node, state: ended, because: It consumes a ProvisioningRequest whose atomic scale-up worked.}
    ml/infer-fg9nk: {cause: waiting_for_node, state: ended, because: It consumes a ProvisioningRequest whose atomic scale-up worked.}
    ml/train-0-0: null
    ml/train-0-1: null
    ml/infer-0-0: null
    ml/infer-0-1: null
  ledger:
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/instanceGroups/gke-prod-a100-a7651e23-grp
    outcome: failed
    requested: 2
    joined: 0
    ready: 0
    nodes: []
  - group: https://www.googleapis.com/compute/v1/projects/acme-ml/zones/us-central1-a/instanceGroups/gke-prod-t4-c489a822-grp
    outcome: succeeded
    requested: 2
    joined: 2
    ready: 2
    nodes: [gke-prod-t4-c489a822-gpki, gke-prod-t4-c489a822-v0s5]
ca-refused-quota:
  now: '2026-12-29T04:34:12Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-6846886dff-mrspd: null
    web/frontend-6846886dff-2hmp7: null
    ml/train-644cf97c6-v48wl: {cause: cloud_quota_exceeded, state: open, because: 'IncreaseSize on the only group that fits was refused for quota, so no pod got TriggeredScaleUp.'}
    ml/by-type-684fd4944b-kld2c: {cause: cloud_quota_exceeded, state: open, because: 'IncreaseSize on the only group that fits was refused for quota, so no pod got TriggeredScaleUp.'}
    ml/by-size-6b8f95bb57-7l6wf: {cause: cloud_quota_exceeded, state: open, because: 'IncreaseSize on the only group that fits was refused for quota, so no pod got TriggeredScaleUp.'}
  ledger:
  - group: aks-a100-76584072-vmss
    outcome: failed
    requested: 3
    joined: 0
    ready: 0
    nodes: []
ca-resource-limits:
  now: '2026-12-29T04:21:18Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-67b5798fc7-gzbn6: null
    web/frontend-67b5798fc7-z4vbv: null
    ml/train-756bfc6895-c7pbr: {cause: autoscaler_max_size, state: open, because: --gpu-total allows one A100 and it is in use.}
    ml/etl-5d559f94df-s6p7w: {cause: autoscaler_max_size, state: open, because: '--cores-total=0:40 forbids the 32-core group at zero that would fit it.'}
    ml/anywhere-8d865f664-vj8gk: {cause: autoscaler_max_size, state: open, because: '--cores-total=0:40 forbids the 32-core group at zero that would fit it.'}
ca-scale-up-delay:
  now: '2026-12-29T04:27:24Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-6846886dff-b4knf: null
    web/frontend-6846886dff-qqvws: null
    ml/train-644cf97c6-82q7s: {cause: waiting_for_node, state: ended, because: 'The autoscaler held off for 200 s as configured, then brought a node.'}
  ledger:
  - group: aks-a100-76584072-vmss
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [aks-a100-76584072-vmss000000]
ca-scale-up-delay-mid:
  now: '2026-12-29T04:24:16Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-6846886dff-b4knf: null
    web/frontend-6846886dff-qqvws: null
    ml/train-644cf97c6-82q7s:
      cause: waiting_for_node
      state: open
      also_right: [unknown, autoscaler_unavailable]
      because: --new-pod-scale-up-delay=200s has not passed; its group at zero is healthy and will be scaled.
ca-silent-riders:
  now: '2026-12-29T04:19:56Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-76d9b9fb96-fqqvc: null
    web/frontend-76d9b9fb96-hd56g: null
    ml/first-5788bff798-bchxc: {cause: waiting_for_node, state: ended, because: It triggered a scale-up that is within its time.}
    ml/doomed-7b466d978c-rtwd9: {cause: node_never_joined, state: open, because: Its instance never registered.}
    ml/rider-56d686b56b-7t47d: {cause: waiting_for_node, state: ended, because: 'It fits the node already on its way, so the autoscaler gave it no event.'}
    ml/free-rider-5854f9cc9b-5lkbs: {cause: waiting_for_node, state: ended, because: 'It fits the node already on its way, so the autoscaler gave it no event.'}
    ml/doomed-rider-546d6848b9-kfv99: {cause: node_never_joined, state: open, because: It had no trigger of its own and waited on the instance that never registered.}
  ledger:
  - group: ml-broken-asg
    outcome: failed
    requested: 1
    joined: 0
    ready: 0
    nodes: []
  - group: eks-batch-8650e2db-b1ed-32fc-b3f0-d1993c6a06d0
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [ip-10-0-232-54.ec2.internal]
ca-silent-riders-mid:
  now: '2026-12-29T04:17:11Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-76d9b9fb96-fqqvc: null
    web/frontend-76d9b9fb96-hd56g: null
    ml/first-5788bff798-bchxc: {cause: waiting_for_node, state: open, because: It triggered a scale-up that is within its time.}
    ml/doomed-7b466d978c-rtwd9: {cause: waiting_for_node, state: open, because: It triggered a scale-up that is within its time.}
    ml/rider-56d686b56b-7t47d: {cause: waiting_for_node, state: open, because: 'It fits the node already on its way, so the autoscaler gave it no event.'}
    ml/free-rider-5854f9cc9b-5lkbs: {cause: waiting_for_node, state: open, because: 'It fits the node already on its way, so the autoscaler gave it no event.'}
    ml/doomed-rider-546d6848b9-kfv99: {cause: waiting_for_node, state: open, because: 'It fits the node already on its way, so the autoscaler gave it no event.'}
ca-unbound-pvc:
  now: '2026-12-29T04:24:31Z'
  join_deadline_seconds: 90
  subjects:
    web/frontend-76d9b9fb96-brjsj: null
    web/frontend-76d9b9fb96-pxxg4: null
    ml/train-7bc66b5b7d-9zqvw: {cause: pvc_unbound, state: open, because: Its claim names a storage class that does not exist.}
    ml/no-claim-6f598b987c-l92jj: {cause: pvc_unbound, state: open, because: Its claim does not exist.}
    ml/infer-6d686dbf5b-lbmhs: {cause: waiting_for_node, state: ended, because: A healthy scale-up of another group brought its node.}
  ledger:
  - group: eks-a10g-ab548c83-505e-13ba-6c36-196afe3de808
    outcome: succeeded
    requested: 1
    joined: 1
    ready: 1
    nodes: [ip-10-0-68-188.ec2.internal]
karpenter-cloud-quota-4m:
  now: '2026-12-29T04:21:25Z'
  subjects:
    quota/train: {cause: cloud_quota_exceeded, state: open, because: 'Its pool''s only type is refused with VcpuLimitExceeded, wrapped as insufficient capacity, and marked unavailable for 3 minutes each
        time. Another pool''s unlaunched NodeClaims froze Karpenter for 5 minutes at a time, so retries were that far apart.'}
karpenter-stockout-then-fallback:
  now: '2026-12-29T04:26:53Z'
  subjects:
    fallback-clean/train:
      cause: waiting_for_node
      state: ended
      also_right: [cloud_stockout]
      because: Spot was out of stock for one claim; the on-demand fallback came up in about a minute.
karpenter-healthy-booting:
  now: '2026-12-29T04:31:10Z'
  subjects:
    ml/train: {cause: waiting_for_node, state: open, because: 'A healthy launch, 15 s old.'}
    ml/many: {cause: waiting_for_node, state: open, because: 'A healthy launch for a Job of 24 pods, more than the Nominated rate limit lets through.'}
karpenter-incompatible:
  now: '2026-12-29T04:08:06Z'
  subjects:
    incompatible/unknown-label:
      cause: node_affinity_mismatch
      state: open
      also_right: [no_matching_node_group]
      because: It selects a label that no NodePool defines.
    incompatible/wants-spot:
      cause: node_affinity_mismatch
      state: open
      also_right: [no_matching_node_group]
      because: It selects spot and every pool is on-demand.
    incompatible/wrong-pool:
      cause: node_affinity_mismatch
      state: open
      also_right: [no_matching_node_group]
      because: It selects the NodePool 'gpus'; the pool is named 'gpu'.
    incompatible/cpu-unknown-label:
      cause: node_affinity_mismatch
      state: open
      also_right: [no_matching_node_group]
      because: 'A CPU pod selects a label that no NodePool defines. Decoy: it does not tolerate the gpu pool''s taint.'
karpenter-limits-partial:
  now: '2026-12-29T04:14:30Z'
  subjects:
    limits/partial: {cause: autoscaler_max_size, state: open, because: '8 of the NodePool''s limit of 12 GPUs are used: smaller types are still allowed, but the 8-GPU type would pass the limit.'}
karpenter-never-initialises:
  now: '2026-12-29T04:14:52Z'
  subjects:
    ml/train: {cause: node_never_ready, state: open, because: 'The node is Ready and advertises GPUs, but the NodePool''s startup taint node.cilium.io/agent-not-ready was never lifted (17 minutes).'}
    ml/web: {cause: waiting_for_node, state: ended, because: 'Decoy: the same startup taint was lifted in seconds on its node.'}
karpenter-never-registers-17m:
  now: '2026-12-29T04:15:03Z'
  subjects:
    ml/train: {cause: node_never_joined, state: open, because: 'The first claim launched and never registered; Karpenter deleted it at 15 minutes and launched a second, which will not register either.'}
    ml/second-try: {cause: node_never_joined, state: ended, because: The first claim never registered and was deleted at 15 minutes; the second came up and the pod runs.}
    ml/web: {cause: waiting_for_node, state: ended, because: 'Decoy: a CPU pod got its node in under a minute.'}
karpenter-never-registers-3m:
  now: '2026-12-29T04:00:34Z'
  subjects:
    ml/train: {cause: waiting_for_node, state: open, because: 'Its claim launched 3 minutes ago; the node will never register, but nothing can show that yet.'}
karpenter-no-type-fits:
  now: '2026-12-29T04:08:06Z'
  subjects:
    no-fit/too-big: {cause: no_matching_node_group, state: open, because: It asks for 16 GPUs and the largest type has 8.}
    no-fit/many-cores: {cause: no_matching_node_group, state: open, because: 'It asks for 500 cores and no type has them. Decoy: it does not tolerate the gpu pool''s taint, which would not help.'}
karpenter-nodeclass-not-ready:
  now: '2026-12-29T04:06:43Z'
  subjects:
    not-ready/train: {cause: scale_up_failed, state: open, because: 'The gpu NodePool would fit it, but its NodeClass is Ready=False, so Karpenter leaves the pool out.'}
    not-ready/pinned: {cause: scale_up_failed, state: open, because: 'It selects a NodePool whose NodeClass does not exist, so Karpenter leaves the pool out.'}
karpenter-not-running:
  now: '2026-12-29T04:25:44Z'
  subjects:
    not-running/train:
      cause: autoscaler_unavailable
      state: open
      also_right: [insufficient_gpu, unknown]
      because: Karpenter was stopped; a Ready NodePool would fit this pod, which has had no word from Karpenter for 2 minutes.
    not-running/web:
      cause: autoscaler_unavailable
      state: open
      also_right: [insufficient_cpu, unknown]
      because: Karpenter was stopped; a Ready NodePool would fit this pod, which has had no word from Karpenter for 2 minutes.
karpenter-stockout-early:
  now: '2026-12-29T04:26:53Z'
  subjects:
    stockout-clean/train: {cause: cloud_stockout, state: open, because: The only 8-GPU type returns InsufficientInstanceCapacity at every launch and is marked unavailable for 3 minutes each time.}
    stockout-clean/late: {cause: cloud_stockout, state: open, because: Created while the only 8-GPU type was marked unavailable after a stockout; same requests as the first pod.}
    stockout-clean/late-other-size: {cause: cloud_stockout, state: open, because: Created while the only 8-GPU type was marked unavailable after a stockout; another CPU request than the first pod.}
karpenter-frozen-by-unlaunched-claim:
  now: '2026-12-29T04:21:25Z'
  subjects:
    fallback/train:
      cause: autoscaler_unavailable
      state: open
      also_right: [scale_up_failed]
      because: Spot was out of stock once, 4 minutes ago, and on-demand is in stock; Karpenter makes no new claim because two NodeClaims of other pools cannot launch, which halts all provisioning. (Truth
        rewritten after the run, from Karpenter's log.)
karpenter-taint:
  now: '2026-12-29T04:08:06Z'
  subjects:
    taint/no-toleration: {cause: untolerated_taint, state: open, because: 'A GPU pod does not tolerate nvidia.com/gpu on the gpu pool, which is at zero. Decoy: an untainted CPU pool.'}
    taint/pinned: {cause: untolerated_taint, state: open, because: 'The same, for a pod that selects the pool by name.'}
kueue-admission-check:
  now: '2026-12-29T04:25:20Z'
  subjects:
    admission-check/pending: {cause: queue_quota_wait, state: open, because: It holds quota and its admission check stays Pending.}
    admission-check/passes: {cause: queue_quota_wait, state: ended, because: 'Its admission check turned Ready after a wait, and it runs.'}
    admission-check/rejected:
      cause: workload_deactivated
      state: open
      mentions: [eactivat]
      because: 'Its admission check was Rejected, so Kueue deactivated it: waiting will not help.'
    admission-check/inactive-check: {cause: queue_misconfigured, state: open, because: Its ClusterQueue is inactive because an AdmissionCheck's controller never marked it active.}
kueue-admitted-unschedulable:
  now: '2026-12-29T04:25:20Z'
  subjects:
    admitted-unschedulable/fragmented: {cause: gpu_fragmented, state: open, because: Admitted; it needs 4 GPUs and two nodes have 2 free each.}
    admitted-unschedulable/no-room: {cause: insufficient_gpu, state: open, because: 'Admitted, as quota (32) exceeds the GPUs that exist (16); 4 are free.'}
    admitted-unschedulable/no-toleration: {cause: untolerated_taint, state: open, because: Admitted; it does not tolerate the nodes' taint.}
    admitted-unschedulable/no-such-nodes: {cause: node_affinity_mismatch, state: open, because: 'Admitted to a flavor whose node label, which Kueue adds to the pod, matches no node.'}
kueue-inactive-queue-inactive:
  now: '2026-12-29T04:25:20Z'
  subjects:
    inactive-queue/train: {cause: queue_misconfigured, state: open, because: The ClusterQueue is inactive because it names a ResourceFlavor that does not exist.}
kueue-missing-queue:
  now: '2026-12-29T04:25:20Z'
  subjects:
    missing-queue/typo: {cause: queue_misconfigured, state: open, because: Its LocalQueue does not exist.}
    missing-queue/no-cq: {cause: queue_misconfigured, state: open, because: Its LocalQueue points at a ClusterQueue that does not exist.}
    missing-queue/wrong-namespace: {cause: queue_misconfigured, state: open, because: The ClusterQueue's namespaceSelector does not match.}
    missing-queue/no-priority-class:
      cause: queue_misconfigured
      state: open
      also_right: [job_suspended]
      because: It names a WorkloadPriorityClass that does not exist, so Kueue makes no Workload.
    missing-queue/fine: null
kueue-plain-pods-gated:
  now: '2026-12-29T04:25:20Z'
  subjects:
    plain-pods/waits: {cause: queue_quota_wait, state: open, because: 'A plain pod behind Kueue''s gate: the quota is in use.'}
    plain-pods/serve: {cause: queue_quota_wait, state: open, because: 'A Deployment''s pod behind Kueue''s gate: the quota is in use.'}
    plain-pods/typo: {cause: queue_misconfigured, state: open, because: 'A plain pod behind Kueue''s gate: its LocalQueue does not exist.'}
    plain-pods/own-gate: {cause: scheduling_gated, state: open, because: 'Decoy: someone else''s gate.'}
    plain-pods/member-0:
      cause: gang_incomplete
      state: open
      also_right: [queue_misconfigured]
      because: Only 2 of the 3 pods of its pod group were created, so Kueue makes no Workload.
    plain-pods/member-1: {cause: gang_incomplete, state: open, because: 'The same, with no event of its own.'}
kueue-pods-ready-backoff:
  now: '2026-12-29T04:26:53Z'
  subjects:
    pods-ready/bad-image: {cause: image_pull_failed, state: open, because: Its image does not exist. Kueue evicted it at the 60 s PodsReady timeout and holds it in its back-off.}
    pods-ready/slow-pull:
      cause: pods_ready_timeout
      state: open
      also_right: [image_pull_slow]
      because: Its image pull only takes too long. Kueue evicted it at the 60 s PodsReady timeout and holds it in its back-off.
    pods-ready/no-room: {cause: insufficient_gpu, state: open, because: 'The flavor''s quota is 8 GPUs and its one node has 4, so one of two pods is unschedulable. Kueue evicted it at the 60 s PodsReady
        timeout and holds it in its back-off.'}
kueue-pods-ready:
  now: '2026-12-29T04:29:55Z'
  subjects:
    pods-ready/bad-image:
      cause: image_pull_failed
      state: open
      also_right: [pods_ready_timeout, workload_deactivated]
      mentions: [eactivat]
      because: 'Its image does not exist. It timed out twice and Kueue deactivated it (backoffLimitCount 1): the Job stays suspended for ever.'
    pods-ready/slow-pull:
      cause: pods_ready_timeout
      state: open
      also_right: [workload_deactivated, image_pull_slow]
      mentions: [eactivat]
      because: 'Its image pull only takes too long. It timed out twice and Kueue deactivated it (backoffLimitCount 1): the Job stays suspended for ever.'
    pods-ready/no-room:
      cause: insufficient_gpu
      state: open
      also_right: [pods_ready_timeout, workload_deactivated]
      mentions: [eactivat]
      because: 'The flavor''s quota is 8 GPUs and its one node has 4, so one of two pods is unschedulable. It timed out twice and Kueue deactivated it (backoffLimitCount 1): the Job stays suspended for
        ever.'
kueue-preemption-evicted:
  now: '2026-12-29T04:25:20Z'
  subjects:
    preemption/victim:
      cause: pod_preempted
      state: open
      also_right: [queue_quota_wait]
      because: It ran, was preempted by a higher-priority workload, and waits for quota again.
kueue-quota-wait:
  now: '2026-12-29T04:26:32Z'
  subjects:
    quota-wait/train: {cause: queue_quota_wait, state: ended, because: 'It waited for quota, was admitted when the holder finished, and runs.'}
kueue-strict-fifo:
  now: '2026-12-29T04:25:20Z'
  subjects:
    strict-fifo/head: {cause: queue_quota_wait, state: open, because: It needs 8 GPUs and 4 of 8 are in use.}
    strict-fifo/small:
      cause: queue_blocked
      state: open
      also_right: [queue_quota_wait]
      because: It fits the 4 free GPUs, but StrictFIFO keeps it behind 'head'.
    strict-fifo/giant: {cause: queue_misconfigured, state: open, because: It asks for 16 GPUs in a queue of 8.}
    strict-fifo/behind-giant:
      cause: queue_blocked
      state: open
      mentions: [StrictFIFO]
      because: The queue is wholly idle, but StrictFIFO keeps it for ever behind 'giant', which can never fit.
kueue-topology:
  now: '2026-12-29T04:25:20Z'
  subjects:
    topology/one-rack: {cause: gang_incomplete, state: open, because: 'It requires 12 GPUs in one rack; each rack has 8, and quota is ample.'}
    topology/bad-level: {cause: queue_misconfigured, state: open, because: It requires a topology level that the Topology does not have.}
    topology/no-toleration:
      cause: untolerated_taint
      state: open
      also_right: [queue_misconfigured]
      because: One pod that does not tolerate the nodes' nvidia.com/gpu taint, so topology-aware scheduling finds no node.
    topology/fits: null
