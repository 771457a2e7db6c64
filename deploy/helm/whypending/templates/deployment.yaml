{{- include "whypending.prepare" . }}
{{- $secrets := .Values.existingSecrets }}
{{- $mounted := dict "sql-tls" $secrets.sqlTls "kafka-tls" $secrets.kafkaTls "kubeconfig" $secrets.kubeconfig }}
{{- $isSharded := gt (int .Values.shards) 1 }}
{{- $isSplitting := include "whypending.isSplitting" . }}
{{- range $process := .Processes }}
{{- $writes := ne .role "watcher" }}
{{- $selector := merge (include "whypending.instance" $ | fromYaml) .selector }}
{{- $labels := merge (dict "whypending/role" .role) .selector (include "whypending.identityLabel" $ | fromYaml) }}
{{- if and $writes (not .shard) }}{{ $_ := set $labels "whypending/serves" "sql" }}{{ end }}
{{- $annotations := dict
  "checksum/settings" (list $.Settings $.Values.rules | toJson | sha256sum)
  "kubectl.kubernetes.io/default-container" "whypending" }}
{{- /* The next upgrade's checks read these. */}}
{{- $state := dict }}
{{- if and $isSharded (not .shard) }}
  {{- $state = dict "whypending/shards" (toString $.Values.shards) "whypending/shard-stores" $.Values.shardStores }}
  {{- if $isSplitting }}{{ $_ := set $state "whypending/split-job" (include "whypending.splitJob" $) }}{{ end }}
{{- end }}
{{- $guard := "" }}
{{- if and .shard (ne $.Values.shardStores "new") }}{{ $guard = "require-store" }}{{ end }}
{{- if and $isSharded (not .shard) (eq $.Values.shardStores "new") }}{{ $guard = "require-no-history" }}{{ end }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "whypending.metadata" (dict "root" . "name" $process.name "annotations" $state) | nindent 2 }}
spec:
  replicas: {{ if $isSplitting }}0{{ else }}{{ .Values.replicas }}{{ end }}
  {{- if $writes }}
  # The old writer must let go of the file first.
  strategy: {type: Recreate}
  {{- else }}
  # Two watchers may overlap, so an upgrade need leave no gap in coverage.
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- end }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata: {{- include "whypending.podMetadata" (dict "root" . "labels" $labels "annotations" $annotations) | nindent 6 }}
    spec:
      {{- include "whypending.pod" . | nindent 6 }}
      automountServiceAccountToken: {{ not (empty (include "whypending.watchesOwnCluster" .)) }}
      # Time to finish a batch, or to deliver the buffer.
      terminationGracePeriodSeconds: {{ ternary 120 60 $writes }}
      {{- if $guard }}
      initContainers:
        - name: {{ $guard }}
          {{- include "whypending.container" . | nindent 10 }}
          {{- include "whypending.script" (list . $guard) | nindent 10 }}
          args: [/data/whypending.duckdb]
          {{- include "whypending.resources" (list . "report") | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
      {{- end }}
      containers:
        - name: whypending
          {{- include "whypending.container" . | nindent 10 }}
          command: [whypending]
          args:
            - {{ get (dict "all-in-one" "run" "watcher" "watch" "analyzer" "analyze" "fleet" "serve") $process.role }}
            - "--metrics-listen={{ .Values.listenHost }}:9090"
            {{- if $writes }}
            - "--listen={{ .Values.listenHost }}:25432"
            {{- end }}
          env:
            {{- if $writes }}
            # A variable, so that commands run by `kubectl exec` find the store too.
            - {name: WHYPENDING_DB, value: {{ $process.db }}}
            {{- end }}
            {{- with $process.shard }}
            - {name: WHYPENDING_KAFKA_SHARD, value: {{ quote . }}}
            {{- end }}
            {{- with $secrets.kafka }}
            - name: WHYPENDING_KAFKA_USERNAME
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: username}}
            - name: WHYPENDING_KAFKA_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}
            {{- end }}
            {{- if $secrets.kafkaTls }}
            - {name: WHYPENDING_KAFKA_CERT_FILE, value: /etc/whypending-kafka-tls/tls.crt}
            - {name: WHYPENDING_KAFKA_KEY_FILE, value: /etc/whypending-kafka-tls/tls.key}
            {{- end }}
            {{- if $secrets.sqlTls }}
            - {name: WHYPENDING_SQL_CERT_FILE, value: /etc/whypending-sql-tls/tls.crt}
            - {name: WHYPENDING_SQL_KEY_FILE, value: /etc/whypending-sql-tls/tls.key}
            {{- end }}
            {{- if $secrets.kubeconfig }}
            - {name: WHYPENDING_WATCH_KUBECONFIG, value: /etc/whypending-kubeconfig/kubeconfig}
            {{- end }}
            {{- include "whypending.env" . | nindent 12 }}
          {{- $sources := .Values.extraEnvFrom }}
          {{- if and $writes $secrets.storage }}
            {{- $sources = prepend $sources (dict "secretRef" (dict "name" $secrets.storage)) }}
          {{- end }}
          {{- with $sources }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if $writes }}
            - {name: sql, containerPort: 25432}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
          {{- include "whypending.resources" (list . (ternary "writer" "watcher" $writes)) | nindent 10 }}
          volumeMounts:
            {{- include "whypending.volumeMounts" . | nindent 12 }}
            {{- if $writes }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- range $name, $secret := $mounted }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /etc/whypending-{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
        {{- if $process.backupClaim }}
        # In this pod, since a backup needs the writer's volume, user and loopback address.
        - name: backup
          {{- include "whypending.container" . | nindent 10 }}
          {{- include "whypending.script" (list . "backup") | nindent 10 }}
          args:
            - /backups/{{ $process.name }}
            - {{ quote .Values.backup.everyHours }}
            - {{ quote .Values.backup.keep }}
            - postgresql://localhost:25432
          env:
            - {name: WHYPENDING_DB, value: {{ $process.db }}}
            {{- include "whypending.env" . | nindent 12 }}
          {{- include "whypending.resources" (list . "report") | nindent 10 }}
          volumeMounts:
            {{- include "whypending.volumeMounts" . | nindent 12 }}
            - {name: data, mountPath: /data}
            - {name: backups, mountPath: /backups}
        {{- end }}
      volumes:
        {{- include "whypending.volumes" . | nindent 8 }}
        {{- with $process.claim }}
        - {name: data, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- with $process.backupClaim }}
        - {name: backups, persistentVolumeClaim: {claimName: {{ quote . }}}}
        {{- end }}
        {{- range $name, $secret := $mounted }}
        {{- if $secret }}
        - {name: {{ $name }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- end }}
{{- end }}
{{- end }}
