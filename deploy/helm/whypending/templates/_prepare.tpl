{{/*
Every template begins with this. It checks the values, and adds to the context:
  .Settings   the program's settings, each in its own type
  .Live       the release's main Deployment as it is now; empty at an install, and under `helm template`
  .Processes  one entry for each Deployment, the main one first
*/}}
{{- define "whypending.prepare" -}}
{{- if not .Processes -}}
  {{- /* `helm upgrade --reuse-values` leaves out every value that the earlier chart lacked. */ -}}
  {{- $_ := set . "Values" (deepCopy .Values) -}}
  {{- include "whypending.fill" (list .Values (.Files.Get "generated/defaults.json" | fromJson)) -}}
  {{- $_ := set . "Live" (lookup "apps/v1" "Deployment" .Release.Namespace (include "whypending.name" .)) -}}
  {{- include "whypending.deriveSettings" . -}}
  {{- include "whypending.check" . -}}
  {{- include "whypending.deriveProcesses" . -}}
{{- end -}}
{{- end -}}

{{/* Adds the missing keys. Helm's `merge` would also replace a 0 or a false. */}}
{{- define "whypending.fill" -}}
{{- $table := first . -}}
{{- range $key, $default := last . -}}
  {{- if not (hasKey $table $key) -}}
    {{- $_ := set $table $key $default -}}
  {{- else if kindIs "map" $default -}}
    {{- include "whypending.fill" (list (get $table $key) $default) -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "whypending.deriveProcesses" -}}
{{- $name := include "whypending.name" . -}}
{{- $shards := int .Values.shards -}}
{{- $role := ternary "fleet" .Values.mode (gt $shards 1) -}}
{{- /* A selector cannot change, so the main Deployment keeps the mode that it was made with. */ -}}
{{- $component := dig "spec" "selector" "matchLabels" "app.kubernetes.io/component" (.Values.installedAs | default .Values.mode) .Live -}}
{{- $main := dict "name" $name "role" $role "selector" (dict "app.kubernetes.io/component" $component) -}}
{{- if ne $role "watcher" -}}
  {{- $_ := set $main "claim" (.Values.persistence.existingClaim | default $name) -}}
  {{- /* The fleet's store has a name of its own, so that an analyzer's can stay on the same volume. */ -}}
  {{- $_ := set $main "db" (ternary "/data/fleet.duckdb" "/data/whypending.duckdb" (eq $role "fleet")) -}}
{{- end -}}
{{- $processes := list $main -}}
{{- range $index := until (ternary $shards 0 (gt $shards 1)) -}}
  {{- /* The count is in the name, so that a store is never opened as a shard of another count. */ -}}
  {{- $which := printf "%d-of-%d" (add1 $index) $shards -}}
  {{- $own := printf "%s-shard-%s" $name $which -}}
  {{- $processes = append $processes (dict
    "name" $own "role" "analyzer" "shard" (replace "-of-" "/" $which) "claim" $own "db" "/data/whypending.duckdb"
    "selector" (dict "app.kubernetes.io/component" "shard" "whypending/shard" $which)) -}}
{{- end -}}
{{- range $processes -}}
  {{- /* The fleet's store is made again from what the shards publish, and needs no backup. */ -}}
  {{- if and $.Values.backup.enabled (has .role (list "all-in-one" "analyzer")) -}}
    {{- $_ := set . "backupClaim" ($.Values.backup.existingClaim | default (printf "%s-backups" .name)) -}}
  {{- end -}}
{{- end -}}
{{- $_ := set . "Processes" $processes -}}
{{- end -}}
