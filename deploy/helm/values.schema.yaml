# The source of whypending/values.schema.json. After a change, run `python -m scripts.generate_chart`.
# The script adds `settings` and `report.schedule`, and closes every table that lists its `properties`.
$schema: http://json-schema.org/draft-07/schema#
definitions:
  text: &text {type: string}
  flag: &flag {type: boolean}
  whole: &whole {type: integer, minimum: 0}
  table: &table {type: object}
  texts: &texts {type: array, items: *text}
  tables: &tables {type: array, items: *table}
  textTable: &textTable {type: object, additionalProperties: {type: [string, "null"]}}
  labelValue: &labelValue {type: [string, "null"], pattern: "^([A-Za-z0-9]([-\\w.]{0,61}[A-Za-z0-9])?)?$"}
  labels: &labels {type: object, additionalProperties: *labelValue}
  name: &name {type: string, pattern: "^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"}
  shortName: &shortName {type: string, pattern: "^([a-z]([-a-z0-9]*[a-z0-9])?)?$", maxLength: 45}
  size: &size {type: string, pattern: "^[0-9]+(\\.[0-9]+)?([KMGTPE]i|[kMGTPE])?$"}
  amounts: &amounts
    type: [object, "null"]
    propertyNames: {pattern: "^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$"}
    additionalProperties:
      type: [string, number, "null"]
      pattern: "^([0-9]+\\.?[0-9]*|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$"
  resources: &resources
    properties: {requests: *amounts, limits: *amounts, claims: *tables}
  peers: &peers
    type: array
    items:
      minProperties: 1
      properties:
        podSelector: &selector {properties: {matchLabels: *labels, matchExpressions: *tables}}
        namespaceSelector: *selector
        ipBlock: {properties: {cidr: *text, except: *texts}}
properties:
  mode: {enum: [all-in-one, watcher, analyzer, fleet]}
  installedAs: {enum: ["", all-in-one, watcher, analyzer, fleet]}
  shards: {type: integer, minimum: 1, maximum: 99}
  shardStores: {enum: ["", new, split, existing]}
  nameOverride: *shortName
  fullnameOverride: *shortName
  commonLabels: *labels
  commonAnnotations: *textTable
  cluster: *text
  image:
    properties:
      repository: {type: string, minLength: 1}
      tag: {type: string, pattern: "^(\\w[-\\w.]*(@sha256:[0-9a-f]{64})?)?$"}
      digest: {type: string, pattern: "^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})?$"}
      pullPolicy: {enum: [Always, IfNotPresent, Never]}
      pullSecrets: *texts
  cloud:
    properties: {name: {enum: ["", aws, gcp, azure]}, identity: *text}
  rules: *text
  existingSecrets:
    properties:
      {sql: *name, sqlTls: *name, kafka: *name, kafkaTls: *name, kubeconfig: *name, webhook: *name, storage: *name}
  caBundle:
    properties: {configMap: *name, key: *text}
  proxy:
    properties: {url: *text, noProxy: *texts}
  rbac:
    properties: {create: *flag, namespaceOnly: *flag, skipGroups: *texts}
  serviceAccount:
    properties: {create: *flag, name: *name, annotations: *textTable}
  replicas: *whole
  persistence:
    properties: {existingClaim: *name, size: *size, storageClass: *name, annotations: *textTable}
  backup:
    properties:
      enabled: *flag
      everyHours: {type: integer, minimum: 1, maximum: 8760}
      keep: {type: integer, minimum: 1, maximum: 1000}
      size: *size
      storageClass: *name
      existingClaim: *name
  service:
    properties:
      type: {enum: [ClusterIP, NodePort, LoadBalancer]}
      annotations: *textTable
      labels: *labels
      loadBalancerSourceRanges: {type: array, items: {type: string, pattern: "^[0-9a-fA-F.:]+/[0-9]{1,3}$"}}
      loadBalancerClass: *text
      externalTrafficPolicy: {enum: ["", Cluster, Local]}
      nodePort: {type: integer, minimum: 0, maximum: 65535}
  networkPolicy:
    properties:
      enabled: *flag
      sqlFrom: *peers
      metricsFrom: *peers
      egress: {type: array, items: {properties: {to: *peers, ports: *tables}}}
  podMonitor:
    properties:
      enabled: *flag
      labels: *labels
      interval: {type: string, pattern: "^([0-9]+m|[0-9]+s|[0-9]+m[0-9]+s)$"}
      relabelings: *tables
      metricRelabelings: *tables
  prometheusRule:
    properties: {enabled: *flag, labels: *labels, alertLabels: *textTable, disabled: *texts, selector: *text}
  grafana:
    properties:
      namespace: *name
      dashboards:
        properties: {enabled: *flag, label: *text, labelValue: *labelValue, annotations: *textTable}
      datasource:
        properties: {enabled: *flag, label: *text, labelValue: *labelValue}
  listenHost: {type: string, pattern: "^([-\\w.$()]*|\\[[\\w:.$()]+\\])$"}
  report:
    properties:
      enabled: *flag
      timeZone: *text
      format: {enum: [md, html, json]}
      existingClaim: *name
      extraArgs: *texts
  resources:
    properties: {watcher: *resources, writer: *resources, report: *resources}
  podSecurityContext:
    type: object
    propertyNames:
      enum: [appArmorProfile, fsGroup, fsGroupChangePolicy, runAsGroup, runAsNonRoot, runAsUser, seLinuxChangePolicy,
        seLinuxOptions, seccompProfile, supplementalGroups, supplementalGroupsPolicy, sysctls, windowsOptions]
  securityContext:
    type: object
    propertyNames:
      enum: [allowPrivilegeEscalation, appArmorProfile, capabilities, privileged, procMount, readOnlyRootFilesystem,
        runAsGroup, runAsNonRoot, runAsUser, seLinuxOptions, seccompProfile, windowsOptions]
  priorityClassName: *name
  nodeSelector: *labels
  affinity:
    properties: {nodeAffinity: *table, podAffinity: *table, podAntiAffinity: *table}
  tolerations:
    type: array
    items:
      properties:
        key: *text
        operator: *text
        value: *text
        effect: {enum: ["", NoSchedule, PreferNoSchedule, NoExecute]}
        tolerationSeconds: {type: integer}
  topologySpreadConstraints: {type: array, items: {type: object, required: [maxSkew, topologyKey, whenUnsatisfiable]}}
  podAnnotations: *textTable
  podLabels: *labels
  extraEnv:
    type: array
    items: {required: [name], properties: {name: *text, value: *text, valueFrom: *table}}
  extraEnvFrom:
    type: array
    items: {properties: {prefix: *text, secretRef: *table, configMapRef: *table}}
  extraVolumes: {type: array, items: {type: object, required: [name]}}
  extraVolumeMounts: {type: array, items: {type: object, required: [name, mountPath]}}
  # A parent chart sets these two.
  global: *table
  enabled: *flag
