{{/* Sets .Settings: `settings` with what other values imply. The settings file and the roles are made from it. */}}
{{- define "whypending.deriveSettings" -}}
{{- $settings := deepCopy (.Values.settings | default dict) -}}
{{- $schema := .Files.Get "generated/settings.json" | fromJson -}}
{{- include "whypending.convertTable" (dict "table" $settings "schema" $schema "path" "settings") -}}
{{- range list "watch" "kafka" "analysis" "retention" "delta" "sql" "grafana" "report" -}}
  {{- $_ := set $settings . (get $settings . | default dict) -}}
{{- end -}}
{{- $_ := set . "Settings" $settings -}}
{{- $_ := set . "SettingsSchema" $schema -}}

{{- $cluster := .Values.cluster | default $settings.watch.cluster -}}
{{- if include "whypending.watchesOwnCluster" . -}}
  {{- if and (eq .Values.mode "watcher") (not $cluster) -}}
    {{- fail "A watcher needs a name for its cluster. Set cluster=NAME, different in each cluster." -}}
  {{- end -}}
  {{- $cluster = $cluster | default "local" -}}
  {{- if and .Values.rbac.namespaceOnly (not $settings.watch.namespaces) -}}
    {{- $_ := set $settings.watch "namespaces" (list .Release.Namespace) -}}
  {{- end -}}
{{- end -}}
{{- with $cluster }}{{ $_ := set $settings.watch "cluster" . }}{{ end -}}
{{- if include "whypending.watches" . -}}
  {{- with include "whypending.cloud" . }}{{ $_ := set $settings.watch "cloud" . }}{{ end -}}
{{- end -}}
{{- if .Values.rules }}{{ $_ := set $settings.analysis "rules" "rules.toml" }}{{ end -}}
{{- if and (ne .Values.mode "watcher") (not $settings.grafana.sql_address) -}}
  {{- $_ := set $settings.grafana "sql_address" (printf "%s.%s.svc:25432" (include "whypending.name" .) .Release.Namespace) -}}
{{- end -}}
{{- end -}}

{{/* Not empty if `extraEnv` gives this variable. Takes the context and the name. */}}
{{- define "whypending.hasVariable" -}}
{{- range (first .).Values.extraEnv }}{{ if eq .name (last $) }}true{{ end }}{{ end -}}
{{- end -}}

{{/* Not empty if the SQL endpoint has a certificate. It then refuses clients that do not use TLS. */}}
{{- define "whypending.hasTls" -}}
{{- if or .Values.existingSecrets.sqlTls .Settings.sql.cert_file (include "whypending.hasVariable" (list . "WHYPENDING_SQL_CERT_FILE")) }}true{{ end -}}
{{- end -}}

{{/* Not empty if the release makes a report. A shard that publishes leaves that to its fleet. */}}
{{- define "whypending.reports" -}}
{{- $isShard := and (eq .Values.mode "analyzer") (gt (.Settings.kafka.shard | default "1" | splitList "/" | last | trim | atoi) 1) -}}
{{- if and .Values.report.enabled (ne .Values.mode "watcher") (not (and $isShard .Settings.delta.url)) }}true{{ end -}}
{{- end -}}
