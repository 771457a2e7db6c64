{{- include "whypending.prepare" . }}
{{- $options := .Values.prometheusRule }}
{{- if $options.enabled }}
{{- if not (or .Values.podMonitor.enabled $options.selector) }}
  {{- fail "The rules must know this release's metrics. Set podMonitor.enabled=true, or prometheusRule.selector." }}
{{- end }}
{{- /* The three things that the plain file asks its reader to edit. */}}
{{- $group := .Files.Get "files/prometheus-rules.yaml"
  | replace `job="whypending"` ($options.selector | default (printf "job=%q" (include "whypending.scrapeJob" .)))
  | replace "vector(0)) < 1" (printf "vector(0)) < %d" (len .Processes))
  | replace "> 26 * 3600" (printf "> %d * 3600" (add .Values.backup.everyHours 2))
  | fromYaml | dig "groups" list | first }}
{{- $unknown := $options.disabled }}
{{- $rules := list }}
{{- range $group.rules }}
  {{- $unknown = without $unknown .alert }}
  {{- if not (or (has .alert $options.disabled) (and (eq .alert "WhypendingBackupIsOld") (not $.Values.backup.enabled))) }}
    {{- /* An alert about something that is absent has no labels but these. */}}
    {{- $own := dict "namespace" $.Release.Namespace "release" $.Release.Name }}
    {{- $rules = append $rules (set . "labels" (merge dict $options.alertLabels .labels $own)) }}
  {{- end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "prometheusRule.disabled names no alert: %s." (join ", " .)) }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "whypending.metadata" (dict "root" . "labels" $options.labels) | nindent 2 }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
