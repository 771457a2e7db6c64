apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "whypending.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whypending.labels" . | nindent 4 }}
data:
  whypending.toml: |
    {{- include "whypending.toml" (dict "table" (include "whypending.settings" . | fromJson) "prefix" "") | trim | nindent 4 }}
  {{- with .Values.rules }}
  rules.toml: {{ toJson . }}
  {{- end }}
