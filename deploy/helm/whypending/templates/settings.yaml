{{- include "whypending.prepare" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "whypending.metadata" (dict "root" .) | nindent 2 }}
data:
  whypending.json: | {{- toPrettyJson .Settings | nindent 4 }}
  {{- with .Values.rules }}
  rules.toml: {{ toJson . }}
  {{- end }}
