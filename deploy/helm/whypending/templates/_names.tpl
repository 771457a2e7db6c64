{{/* At most 45 characters, since a CronJob's name has 52 and ends in `-report`. */}}
{{- define "whypending.name" -}}
{{- ternary .Release.Name (printf "%s-whypending" .Release.Name) (contains "whypending" .Release.Name) | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{- define "whypending.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "whypending.name" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "whypending.sqlSecret" -}}
{{- .Values.existingSecrets.sql | default (printf "%s-sql" (include "whypending.name" .)) -}}
{{- end -}}

{{- define "whypending.instance" -}}
app.kubernetes.io/name: whypending
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "whypending.selector" -}}
{{ include "whypending.instance" . }}
app.kubernetes.io/component: {{ .Values.mode }}
{{- end -}}

{{- define "whypending.labels" -}}
{{ include "whypending.instance" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Not empty if the pod reads the cluster that it runs in. */}}
{{- define "whypending.watchesOwnCluster" -}}
{{- if and (ne .Values.mode "analyzer") (not .Values.existingSecrets.kubeconfig) }}true{{ end -}}
{{- end -}}
