{{- include "whypending.prepare" . }}
{{- $dashboards := .Values.grafana.dashboards }}
{{- if and $dashboards.enabled (ne .Values.mode "watcher") }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "whypending.metadata" (dict
  "root" $
  "name" (printf "%s-dashboard-%s" (include "whypending.name" $) (base $path | trimPrefix "whypending-" | trimSuffix ".json"))
  "namespace" ($.Values.grafana.namespace | default $.Release.Namespace)
  "labels" (dict $dashboards.label $dashboards.labelValue)
  "annotations" $dashboards.annotations) | nindent 2 }}
data:
  {{- /* On one line: `kubectl apply` repeats the object in an annotation, which holds 256 KiB. */}}
  {{ base $path }}: {{ $.Files.Get $path | mustFromJson | toRawJson | toJson }}
{{- else }}
  {{- fail "The chart's `dashboards` is a link that this copy lacks. Put a copy of the repository's dashboards/generated in its place." }}
{{- end }}
{{- end }}
