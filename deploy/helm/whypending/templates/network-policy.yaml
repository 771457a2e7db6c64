{{- include "whypending.prepare" . }}
{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $serves := ne .Values.mode "watcher" }}
{{- if and .Values.podMonitor.enabled (not $policy.metricsFrom) }}
  {{- fail "The NetworkPolicy would keep Prometheus out. Name it in networkPolicy.metricsFrom." }}
{{- end }}
{{- if and $serves (not $policy.sqlFrom) (or .Values.grafana.datasource.enabled (ne .Values.service.type "ClusterIP")) }}
  {{- fail "The NetworkPolicy would keep Grafana and other SQL clients out. Name them in networkPolicy.sqlFrom." }}
{{- end }}
{{- $instance := include "whypending.instance" . | fromYaml }}
{{- $report := dict "podSelector" (dict "matchLabels" (merge (dict "app.kubernetes.io/component" "report") $instance)) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "whypending.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml $instance | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  {{- if or $serves $policy.metricsFrom }}
  ingress:
    {{- if $serves }}
    - ports: [{port: 25432, protocol: TCP}]
      from: {{- prepend $policy.sqlFrom $report | toYaml | nindent 8 }}
    {{- end }}
    {{- /* A rule with an empty `from` would let everyone in. */}}
    {{- with $policy.metricsFrom }}
    - ports: [{port: 9090, protocol: TCP}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- end }}
  {{- with $policy.egress }}
  egress:
    # The report's way to SQL, and DNS wherever the cluster has it.
    - ports: [{port: 25432, protocol: TCP}]
      to: [{podSelector: {matchLabels: {{ toJson $instance }}}}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
