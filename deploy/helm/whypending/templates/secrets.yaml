{{- /* Both Secrets are in one file, since they must get the same random password. */}}
{{- include "whypending.prepare" . }}
{{- if ne .Values.mode "watcher" }}
{{- /* The chart cannot read a Secret of the user's, so Grafana then takes the password from its environment. */}}
{{- $forGrafana := "$WHYPENDING_SQL_PASSWORD" }}
{{- if not .Values.existingSecrets.sql }}
{{- $name := include "whypending.sqlSecret" . }}
{{- $password := lookup "v1" "Secret" .Release.Namespace $name | dig "data" "password" (randAlphaNum 32 | b64enc) }}
{{- $forGrafana = b64dec $password | replace "$" "$$" }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "whypending.metadata" (dict "root" . "name" $name) | nindent 2 }}
data:
  password: {{ quote $password }}
{{- end }}
{{- if .Values.grafana.datasource.enabled }}
{{- $source := .Values.grafana.datasource }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "whypending.metadata" (dict
  "root" .
  "name" (printf "%s-datasource" (include "whypending.name" .))
  "namespace" (.Values.grafana.namespace | default .Release.Namespace)
  "labels" (dict $source.label $source.labelValue)) | nindent 2 }}
data:
  whypending.yaml: {{ include "whypending.datasource" (list . $forGrafana) | b64enc | quote }}
{{- end }}
{{- end }}
