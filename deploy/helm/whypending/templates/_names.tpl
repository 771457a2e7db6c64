{{- define "whypending.appName" -}}
{{- .Values.nameOverride | default "whypending" -}}
{{- end -}}

{{/* At most 45 characters, since a CronJob's name has 52 and ends in `-report`. */}}
{{- define "whypending.name" -}}
{{- $app := include "whypending.appName" . -}}
{{- $usual := ternary .Release.Name (printf "%s-%s" .Release.Name $app) (contains $app .Release.Name) -}}
{{- .Values.fullnameOverride | default $usual | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{- define "whypending.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "whypending.name" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{- define "whypending.sqlSecret" -}}
{{- .Values.existingSecrets.sql | default (printf "%s-sql" (include "whypending.name" .)) -}}
{{- end -}}

{{/* The `job` label of the release's metrics. */}}
{{- define "whypending.scrapeJob" -}}
{{- printf "%s/%s" .Release.Namespace (include "whypending.name" .) -}}
{{- end -}}

{{- define "whypending.instance" -}}
app.kubernetes.io/name: {{ include "whypending.appName" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/*
An object's metadata. Takes `root`, and may take `name`, `namespace`, `labels` and `annotations`.
An empty `namespace` is for an object of the whole cluster.
*/}}
{{- define "whypending.metadata" -}}
{{- $root := .root -}}
{{- $chart := dict
  "app.kubernetes.io/version" $root.Chart.AppVersion
  "app.kubernetes.io/managed-by" $root.Release.Service
  "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_") -}}
name: {{ .name | default (include "whypending.name" $root) | quote }}
{{- with dig "namespace" $root.Release.Namespace . }}
namespace: {{ quote . }}
{{- end }}
labels: {{- merge (include "whypending.instance" $root | fromYaml) $chart (.labels | default dict) $root.Values.commonLabels | toYaml | nindent 2 }}
{{- with merge dict (.annotations | default dict) $root.Values.commonAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "whypending.watches" -}}
{{- if has .Values.mode (list "all-in-one" "watcher") }}true{{ end -}}
{{- end -}}

{{/* Not empty if the pod reads the cluster that it runs in. */}}
{{- define "whypending.watchesOwnCluster" -}}
{{- if and (include "whypending.watches" .) (not .Values.existingSecrets.kubeconfig) }}true{{ end -}}
{{- end -}}

{{/* Not empty while the writers are stopped for the split. */}}
{{- define "whypending.isSplitting" -}}
{{- if and (gt (int .Values.shards) 1) (eq .Values.shardStores "split") }}true{{ end -}}
{{- end -}}
