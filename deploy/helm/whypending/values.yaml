# all-in-one: watch this cluster, analyse and serve, with no broker.
# watcher:    send this cluster's records to Kafka.
# analyzer:   read Kafka into the store, and serve it.
# fleet:      merge what shards in other releases publish to `settings.delta.url`, and serve it.
mode: all-in-one

# The mode that the release was first installed in, if `mode` has changed since. It is in the Deployment's
# selector, which cannot change. Helm looks it up; under Argo CD or `helm template`, set it here.
installedAs: ""

# With mode=analyzer: this many analyzers, each with a volume, and one view of them all behind the Service.
# More than one needs `settings.delta.url` and `shardStores`. See docs/deploying.md.
shards: 1
# new:      a shard that has no store starts an empty one.
# split:    everything stops, and a Job divides the single analyzer's store among the shards.
# existing: a shard that has no store refuses to start.
shardStores: ""

# Set these at the first install only: they name the volume and are in the selector.
nameOverride: ""
fullnameOverride: ""
# For every object, pods included.
commonLabels: {}
commonAnnotations: {}

# The name that this cluster's history is kept under. A watcher must have one; the all-in-one's is `local`.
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

# The program's settings, table by table: see docs/configuration.md. The roles follow `watch`.
settings:
  log:
    format: json
  watch:
    namespaces: []
    services: false
    log_tails: false
    autoscaler_namespace: kube-system
  kafka: {}

# Ask the cloud why machines are refused or do not join: see docs/cloud-evidence.md. An analyzer or a fleet
# uses only the identity, and only to reach `settings.delta.url`.
cloud:
  # aws, gcp or azure.
  name: ""
  # What the service account acts as: an IAM role's ARN, a Google service account's address, or a managed
  # identity's client id. Leave it out for EKS Pod Identity, or if Google's role is granted to the account itself.
  identity: ""

# The text of a file of further classification rules: see docs/rules.md.
rules: ""

# Names of Secrets in the release's namespace.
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
  # Variables for the storage at `settings.delta.url`, such as AWS_ACCESS_KEY_ID. Each key becomes one.
  storage: ""

# Authorities to trust for Kafka and its OAuth server, in PEM.
caBundle:
  configMap: ""
  key: ca.crt

# For API servers, OAuth and the cloud. Kafka's own protocol does not go through it, nor does this cluster's API server.
proxy:
  url: ""
  noProxy: []

rbac:
  create: true
  # Roles alone, in `settings.watch.namespaces` or else in the release's namespace.
  namespaceOnly: false
  # API groups to leave out. Kubernetes lets you grant only what you may read yourself.
  skipGroups: []

serviceAccount:
  create: true
  name: ""
  annotations: {}

# Only a watcher can have more than one. 0 stops every shard too.
replicas: 1

# Each shard gets a claim of this size and class too.
persistence:
  existingClaim: ""
  size: 20Gi
  storageClass: ""
  annotations: {}

# A second container in each writer's pod copies the store to a volume of its own.
backup:
  enabled: false
  everyHours: 24
  keep: 3
  # Room for `keep` copies and one more.
  size: 50Gi
  storageClass: ""
  # In place of a claim for each writer. Shards share it, so for them it must be ReadWriteMany.
  existingClaim: ""

service:
  # Any other type needs existingSecrets.sqlTls.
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

# These two need the Prometheus Operator. `labels` are those by which your Prometheus selects them.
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

# For the sidecar of Grafana's own chart, which finds these by their labels.
grafana:
  # Where both go. By default the release's namespace.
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

# Not for a watcher, nor for a release that is one shard and publishes to a fleet.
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
  # Each process that holds a store.
  writer:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {memory: 4Gi}
  # The report, and the backup's container.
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

# A watcher that is preempted cannot say why. Give it a class above the workloads that it watches.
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
