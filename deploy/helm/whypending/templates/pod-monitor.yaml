{{- include "whypending.prepare" . }}
{{- $monitor := .Values.podMonitor }}
{{- if $monitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- include "whypending.metadata" (dict "root" . "labels" $monitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "whypending.instance" . | nindent 6 }}
    matchExpressions: [{key: whypending/role, operator: Exists}]
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $monitor.interval }}
      relabelings:
        # The rules select on this.
        - {action: replace, targetLabel: job, replacement: {{ include "whypending.scrapeJob" . | quote }}}
        {{- with $monitor.relabelings }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
