"""Words that a masked message may keep, besides those that the rules read.

A word that is missing here is only masked, so leave out any that could say who or what a cluster is
for. Plurals and the endings -ed, -ing and -ly need no entry.
"""

_GRAMMAR = """
a about above after again against ago all along already also although always am among an and another any
anymore are aren around as at away back be because been before being below between both but by can cannot
could couldn did didn do does doesn doing don done down due during each either else enough etc even ever every
except few fewer for from further had hadn has hasn have haven having here how however if in inside instead
into is isn it its itself just last later least less let like ll many may maybe might more most much must
neither never next no non nor not nothing now of off often ok on once one only onto or other otherwise our out
outside over own per please rather re s same shall should shouldn since so some something soon still such t
than that the their them then there therefore these they this those though through thus to too try two under
unless until up upon us ve very via was wasn we were weren what when where whether which while who whose why
with within without won would wouldn yet you your
"""
_OF_ERRORS = """
able abort absent accept access accommodate according account acquire action activate active actual add
additional address adjust adjustment admin administrator admission admit affect agent alias alignment alive
allocatable allocate allocation allocator allow alpha alternative amount annotation anonymous api appear
application apply approve arch architecture argument array ask assert assertion assign assignment associate
assume async asynchronous attach attachment attempt attribute auth authenticate authentication authorization
authorize auto automatic autoscaler autoscaling availability available avoid await backend background backoff
bad balancer bandwidth base basic batch become begin belong beta big binary bind bit block body bool boot
bootstrap borrow bound box break bridge broken bucket budget buffer bug build built burstable busy byte cache
calculate call callback caller cancel cancelled candidate capability capable capacity catch caught cause cert
certificate chain change channel character check checkpoint checksum child choose claim class clean cleanup
clear client clock close cloud cluster code cohort collect collective combine command commit common
communicate communication compact compatibility compatible compile complete completion component compute
concurrent condition config configuration configure confirm conflict connect connection consider consistent
console consolidate consolidation constraint consume consumer consumption contact contain container content
context continue control controller convert copy cordon core correct corrupt cost count crash create creation
credential critical current custom cycle daemon data date day deactivate dead deadline deallocate debug
debugging decode decrease define definition degrade delay delete deletion deliver delivery demand deny depend
dependency dependent deploy deployment deprecate describe description desire destination destroy detach detail
detect determine device dial different digest directory disable disconnect discover discovery disk disrupt
disruption distribute document documentation domain download drain drift driver drop dropped dump duplicate
duration dynamic earlier early effect effort elapse eligible empty enable encode encounter end endpoint
enforce engine enqueue ensure enter entity entry environment ephemeral epoch equal err errno error establish
estimate evaluate event evict eviction exact example exceed except exception exclude exclusive exec executable
execute execution exhaust exist exit expand expect expiration expire expression extend extension external
extra extract fail failure fall fallback family fast fatal fault feature fetch field file filesystem filter
final finalizer find finish firewall first fit fix flag flavor fleet float follow forbid forbidden force fork
format forward found fragmentation free fulfil fulfill full function gang garbage gate gateway general
generate generation generic get getting give given global go good got grace graceful grant great greater group
guarantee handle handler handshake hang happen hard hardware hash header health healthy heartbeat held help
helpful high higher hint hit hold hook horizontal host hostname hour id identity idle ignore illegal image
immediate immutable implement implementation import improve inactive inbound include incoming incompatible
incomplete incorrect increase index indicate info information infra infrastructure ingress init initial
initialization initialize inject inner input inspect install installation installer instance insufficient int
integer interface internal interrupt interruption interval invalid invoke issue item job join keep kernel key
kill kind know known label lack large larger latency launch layer leader learn lease leave left length level
library lifecycle likelihood likely limit line link list listen live load local locate location lock log login
long longer look lookup loop lose loss lost low lower machine made main maintenance major make malformed
manage management manager mandatory manifest manual map mapping mark match max maximum mean meet member
message met metadata method metric migrate millisecond min minimum minor minute mirror mismatch miss mode
model modify module moment monitor mount move multi multiple name namespace native necessary need negative
network new newer nil node nominal nominate normal note notice null num number object observe obtain occur
occurred offer offering offline offset old older open operate operation operator optimize option optional
order ordinal origin original originate orphan outbound output overhead overlap overload override owner
package packet page panic panicked parallel parameter parent parse part partial partition pass passthrough
password patch path peer pending percent perform period permanent permission permit permitted persistent phase
physical pick ping pipe place placeholder placement plan plane platform plugin pod point policy poll pool port
position possible post potential precondition predicate preempt preemption preemptor prefer preference
preferred prefix premium prepare pressure prevent previous price primary principal prior prioritization
priority private privilege probe problem proceed process product profile program progress project property
protocol provide provider provision provisioner proxy public publish pull push put quantity query queue quota
raise ran range rank rate reach reachable read readiness ready real reason rebalance reboot receive recent
reclaim recognize recommend recommendation reconcile reconciliation record recover recovery recreate redirect
reduce refer reference refresh refuse region regional register registration registry regular reissue reject
relate relative release reload remain remote remove renew repair repeat replace replacement replica replicate
replication reply repo report repository request requeue require requirement rescale reschedule reservation
reserve reset resize resolution resolve resource respond response restart restore restrict restriction
restrictive result resume retriable retrieve retry retryable return review revision revoke right risk roll
rollback rollout root rotate round route rule run running runtime safe sand sandbox satisfy save saw scale
schedulable schedule schema scheme scope score script search second secondary secret secure security see seem
seen segment segmentation select selection selector self send sent serve server service session set setting
setup shape share shell shim short show shut shutdown side sidecar sign signal signature similar single size
skew skip skipped skipping slice slot slow small smaller snapshot socket soft software solve source space spec
special specific specify speed split spread stable stack stage stale start startup stat state static status
step stop stopped stopping storage store strategy stream strict string stuck submit submitted subnet
subnetwork subscription subsequent succeed success successful sufficient suggest suitable summary support sure
surge suspend swap switch symbol sync synchronize syntax system table tag taint take taken target task
template temporary tensor terminal terminate termination test text thread threshold throttle throughput time
timeout timestamp token tolerate toleration took tool top topology total trace traceback track traffic
transfer transient transition transport trigger troubleshoot trust turn type unable unallocated unattached
unauthorized unavailable unbound unchanged uncordon undefined underlying underutilized unexpected unhandled
unhealthy uninitialized unique unit unknown unmarshal unmount unnamed unpack unprocessed unreachable unready
unrecognized unregister unresolvable unschedulable unset unspecified unsupported untolerated unused update
upgrade upload upstream usable usage use user utilization valid validate validation value variable vendor
verification verify version vertical victim view violate violation virtual visible visit volume wait want warn
warning watch way webhook weight well went window work workload wrap writable write written wrong yes zero
zonal zone
"""
_TECHNICAL = """
addonmanager alb allreduce amazon ami apiserver apps apt arn asg az bash bin bios bottlerocket ca calico cdi
cgroup cidr cilium cli cmd cni configmap containerd coredns coreweave cos cr crd cri crio cron cronjob csi csr
ctx cublas cuda cudnn curl cw daemonset dcgm desc dev dhcp dir disk dmesg dns docker dpkg dra dws ebs ecc efs
elb emerald eni env eof etcd etcdserver eth ext fargate fd fieldpath fifo filestore flex fs fsck func gb gc
gcp gcs gen2 genoa gib gid google googleapi googleapis gpg grpc hbm hdd hostpath hpa iam ib icelake imds
infiniband inode inqueue ipam iptables ipv4 ipv6 istio jobset json kai karpenter kb kops kube kubeadm
kubeconfig kubectl kubeflow kubelet kubernetes kueue lb leaderworkerset lib lts lun mb mem mib microsoft mnt
modprobe mpi mps ms msg mtu nameserver nap nat nccl neuroncore neurondevice nfs nic nodeadm nodeclaim
nodeclass nodepool npd ns numa nvme nvml nvrm oauth oci oidc oom opt os pci pd pdb pid pkg pleg podgroup
podset postfilter prebind prefilter proc pv pvc py python pytorch rapids ray raycluster rbac rc ref replicaset
replicatedjob ro rpc runc rw rwo sbin sdk selinux serviceaccount sh shm sig sigkill sigs sigsegv sigterm smi
smt src ssd ssh ssl statefulset std stderr stdin stdout sts svc sys syscall sysctl systemd tls tmp tmpfs torch
ttl ubuntu uid unix uri url usr utc util uuid var vastdata vcpu vfio vm vnet vpc x509 x86 xfs xid yaml
"""
# A lower-case compound that is not listed here is masked as a name.
_COMPOUNDS = """
anti-affinity attachdetach-controller aws-cni back-off best-effort cloud-init cloud-node-controller
cloud-provider cluster-autoscaler control-plane cronjob-controller daemonset-controller default-scheduler
deployment-controller e.g horizontal-pod-autoscaler i.e job-controller jobset-controller kube-api-access
kube-proxy kube-scheduler kueue-admission kueue-job-controller kueue-workload-controller limits.cpu
limits.memory node-controller node-problem-detector nodepool-controller non-root non-zero nvidia-smi
persistentvolume-controller read-only replicaset-controller requests.cpu requests.memory requests.storage
scale-down scale-up scale-ups statefulset-controller taint-eviction-controller
"""

WORDS = _GRAMMAR + _OF_ERRORS + _TECHNICAL + _COMPOUNDS
