# What this release runs. See docs/deploying.md.
#   all-in-one: watches this cluster, analyses it and serves SQL, with no broker.
#   watcher:    sends this cluster's records to Kafka.
#   analyzer:   reads Kafka into the store, and serves SQL.
#   fleet:      serves SQL for analyzers in other releases, from the tables that they write to `settings.delta.url`.
mode: all-in-one

# Set this only under Argo CD or `helm template`, and only if you change `mode`: give the mode of the first
# install. That mode is a label in the Deployment's selector, which Kubernetes does not allow to change.
installedAs: ""

# With mode=analyzer, how many analyzers share the clusters. Each has its own volume, and one more pod
# serves SQL for them all. More than one needs `settings.delta.url` and `shardStores`.
shards: 1
# Where the shards get their stores.
#   new:      a shard that has no store starts with an empty one.
#   split:    the release's pods stop, and a Job divides the single analyzer's store among the shards.
#   existing: a shard that has no store refuses to start. Use it once a split has finished.
shardStores: ""

# Never change these after the first install. They are part of the volume's name and of the selector.
nameOverride: ""
fullnameOverride: ""
# Added to every object that the chart makes, including pods.
commonLabels: {}
commonAnnotations: {}

# This cluster's name in findings and in SQL. mode=watcher requires it. For all-in-one the default is `local`.
cluster: ""

image:
  # No image is published: build one from the Dockerfile, and name it here.
  repository: whypending
  # By default the chart's appVersion.
  tag: ""
  # `sha256:...`, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Any setting of whypending.toml, as YAML: see docs/configuration.md. The chart grants the permissions that
# `settings.watch` needs.
settings:
  log:
    format: json
  watch:
    namespaces: []
    services: false
    log_tails: false
    autoscaler_namespace: kube-system
  kafka: {}

# Lets the watcher read the cloud's launch errors and boot logs, to explain nodes that never join: see
# docs/clouds.md. With mode=analyzer or fleet, these only provide the login for `settings.delta.url`.
cloud:
  # aws, gcp or azure.
  name: ""
  # The pod's identity in that cloud: an IAM role's ARN, a Google service account's address, or an Azure managed
  # identity's client id. Leave it empty for EKS Pod Identity, or if you grant Google's role directly to the
  # Kubernetes service account.
  identity: ""

# The text of a file of further classification rules: see docs/rules.md.
rules: ""

# Names of your own Secrets in the release's namespace. Each comment gives the keys that the Secret must have.
existingSecrets:
  # `password` of the SQL endpoint. Without it the chart makes a Secret, and keeps it across upgrades.
  sql: ""
  # `tls.crt` and `tls.key` of the SQL endpoint.
  sqlTls: ""
  # `username` and `password` for SASL.
  kafka: ""
  # `tls.crt` and `tls.key` of a client certificate.
  kafkaTls: ""
  # `kubeconfig`, to watch other clusters in place of this one.
  kubeconfig: ""
  # `url` of a Slack-compatible webhook, to which the weekly report's summary is posted.
  webhook: ""
  # The login for `settings.delta.url`. Each key, such as AWS_ACCESS_KEY_ID, becomes an environment variable.
  storage: ""

# A ConfigMap with the CA certificates, in PEM, to trust for Kafka and its OAuth server.
caBundle:
  configMap: ""
  key: ca.crt

# An HTTP proxy for other clusters' API servers, OAuth and the cloud. Kafka and this cluster's own API server
# are always reached directly.
proxy:
  url: ""
  noProxy: []

rbac:
  create: true
  # Make no ClusterRole, only Roles in `settings.watch.namespaces`, or else in the release's namespace.
  # Nodes cannot be read then, so the answers are less complete.
  namespaceOnly: false
  # API groups to leave out of the roles. Kubernetes refuses the install if it grants what you may not read.
  skipGroups: []

serviceAccount:
  create: true
  name: ""
  annotations: {}

# Only mode=watcher can have more than 1. Set 0 to stop the release's pods, including all shards.
replicas: 1

# The store's volume. With shards, each shard gets another claim of this size and class.
persistence:
  existingClaim: ""
  size: 20Gi
  storageClass: ""
  annotations: {}

# Scheduled backups. A second container beside each store copies it to a separate volume.
backup:
  enabled: false
  everyHours: 24
  keep: 3
  # This must hold `keep` copies of the store, and one more while a backup is being written.
  size: 50Gi
  storageClass: ""
  # Your own claim for the backups. All shards share it, so with shards it must be ReadWriteMany.
  existingClaim: ""

# The Service of the SQL endpoint.
service:
  # NodePort and LoadBalancer need existingSecrets.sqlTls.
  type: ClusterIP
  annotations: {}
  labels: {}
  loadBalancerSourceRanges: []
  loadBalancerClass: ""
  externalTrafficPolicy: ""
  # 0 lets Kubernetes choose.
  nodePort: 0

networkPolicy:
  enabled: false
  # Who may reach each port, as the `from` of a NetworkPolicy. The report may always reach SQL.
  sqlFrom: []
  metricsFrom: []
  # Egress rules. With none, the pods may connect anywhere.
  egress: []

# podMonitor and prometheusRule need the Prometheus Operator. Set `labels` to those that your Prometheus selects.
podMonitor:
  enabled: false
  labels: {}
  interval: 30s
  relabelings: []
  metricRelabelings: []

prometheusRule:
  enabled: false
  labels: {}
  # Added to every alert.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []
  # Label matchers for this release's pods, such as `job="whypending"`, if the PodMonitor does not scrape them.
  selector: ""

# Dashboards and a data source for the sidecar of Grafana's Helm chart, which finds them by their labels.
grafana:
  # The namespace to create them in. By default the release's.
  namespace: ""
  dashboards:
    enabled: false
    label: grafana_dashboard
    labelValue: "1"
    annotations: {}
  datasource:
    enabled: false
    label: grafana_datasource
    labelValue: "1"

# What SQL and metrics listen on. Use "[::]" in an IPv6 cluster.
listenHost: 0.0.0.0

# A CronJob for the weekly report. A watcher has none. Nor does a release that runs one shard of a larger
# fleet: the release with mode=fleet reports on all shards.
report:
  enabled: true
  schedule: "0 6 * * 1"
  timeZone: Etc/UTC
  format: md
  # Reports are written here, named by date. Without a claim they go to the job's log.
  existingClaim: ""
  extraArgs: []

resources:
  watcher:
    requests: {cpu: 50m, memory: 192Mi}
    limits: {memory: 512Mi}
  # The all-in-one, each analyzer, and the pod that serves a fleet.
  writer:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 4Gi}
  # The report's job, and the container that makes backups.
  report:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# Choose a priority above your workloads'. Otherwise the watcher may be preempted just when the cluster is full.
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
extraEnv: []
extraEnvFrom: []
extraVolumes: []
extraVolumeMounts: []
