{{/* What values.schema.json cannot state. Each of these would stop a pod, lose history or expose something. */}}
{{- define "whypending.check" -}}
{{- include "whypending.checkSecrets" (dict "table" .Settings "path" "settings") -}}
{{- include "whypending.checkSettings" . -}}
{{- include "whypending.checkMode" . -}}
{{- if gt (int .Values.shards) 1 }}{{ include "whypending.checkShards" . }}{{ end -}}
{{- if ne .Values.mode "watcher" }}{{ include "whypending.checkExposure" . }}{{ end -}}
{{- end -}}

{{- define "whypending.checkSecrets" -}}
{{- range $key, $value := .table -}}
  {{- $path := printf "%s.%s" $.path $key -}}
  {{- if kindIs "map" $value -}}
    {{- include "whypending.checkSecrets" (dict "table" $value "path" $path) -}}
  {{- else if $value -}}
    {{- /* By the name's end, so that `oauth_token_url` and `key_file` pass. */ -}}
    {{- $byName := regexMatch `(?i)(password|secret|token|webhook|connection.?string|key|key.?id|key.?base64|(^|[_.])sas)$` $key -}}
    {{- $isKeyName := regexMatch `(?i)kms.?key.?id$` $key -}}
    {{- $byValue := regexMatch `(?i)://[^/@\s]*:[^/@\s]*@|[?&;\s](password|sig|token|accountkey|x-amz-signature)=|PRIVATE KEY` (toString $value) -}}
    {{- if or (and $byName (not $isKeyName)) $byValue -}}
      {{- fail (printf "%s looks like a secret, and `settings` goes into a ConfigMap. Use existingSecrets, or extraEnv with a secretKeyRef." $path) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "whypending.checkSettings" -}}
{{- with .Settings.kafka.shard -}}
  {{- $parts := splitList "/" (regexReplaceAll `\s` . "") -}}
  {{- if not (and (ge (atoi (first $parts)) 1) (le (atoi (first $parts)) (atoi (last $parts)))) -}}
    {{- fail "settings.kafka.shard must be N/M with N from 1 to M, such as 1/2." -}}
  {{- end -}}
{{- end -}}
{{- $days := dict -}}
{{- range $name, $schema := .SettingsSchema.properties.retention.properties -}}
  {{- $_ := set $days $name (get $.Settings.retention $name | default $schema.default | float64) -}}
{{- end -}}
{{- if lt $days.history_days $days.facts_days -}}
  {{- fail (printf "settings.retention.history_days (%v) must be at least facts_days (%v)." $days.history_days $days.facts_days) -}}
{{- end -}}
{{- $zones := .Files.Get "generated/time-zones.txt" | trim -}}
{{- if not (has (dig "time_zone" "UTC" .Settings.report | trim | lower | replace " " "_") (regexSplit `\s+` (lower $zones) -1)) -}}
  {{- fail "settings.report.time_zone is not an IANA time zone, such as Europe/Berlin." -}}
{{- end -}}
{{- if not (has .Values.report.timeZone (regexSplit `\s+` $zones -1)) -}}
  {{- fail "report.timeZone is not an IANA time zone in its own letter case, such as Europe/Berlin." -}}
{{- end -}}
{{- end -}}

{{- define "whypending.checkMode" -}}
{{- $mode := .Values.mode -}}
{{- $kafka := .Settings.kafka -}}
{{- if has $mode (list "watcher" "analyzer") -}}
  {{- if not $kafka.brokers -}}
    {{- fail (printf "The %s needs Kafka. Set settings.kafka.brokers, or use mode=all-in-one." $mode) -}}
  {{- end -}}
  {{- /* The chart cannot see what `extraEnvFrom` holds. */ -}}
  {{- if not .Values.extraEnvFrom -}}
    {{- $mechanism := $kafka.sasl_mechanism | default (include "whypending.hasVariable" (list . "WHYPENDING_KAFKA_SASL_MECHANISM")) -}}
    {{- $password := or .Values.existingSecrets.kafka (include "whypending.hasVariable" (list . "WHYPENDING_KAFKA_PASSWORD")) -}}
    {{- if and (not $mechanism) (or $password $kafka.username $kafka.oauth_token_file $kafka.oauth_token_url) -}}
      {{- fail "Kafka credentials are set without a mechanism. Set settings.kafka.sasl_mechanism." -}}
    {{- else if and (regexMatch "^(PLAIN|SCRAM)" $mechanism) (not $password) -}}
      {{- fail (printf "%s needs a login. Set existingSecrets.kafka." $mechanism) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if and (ne $mode "watcher") (gt (int .Values.replicas) 1) -}}
  {{- fail "A store has one writer. Set replicas=1; for several analyzers, set shards." -}}
{{- end -}}
{{- if and .Values.backup.enabled (eq .Values.backup.existingClaim (.Values.persistence.existingClaim | default (include "whypending.name" .))) -}}
  {{- fail "backup.existingClaim is the store's own volume, and would be lost with it. Name another claim." -}}
{{- end -}}
{{- $url := .Settings.delta.url | default "" -}}
{{- $isFleet := or (eq $mode "fleet") (gt (int .Values.shards) 1) -}}
{{- if and $isFleet (not $url) -}}
  {{- fail "The fleet's view is merged from what the shards publish. Set settings.delta.url, such as s3://BUCKET/whypending." -}}
{{- end -}}
{{- $folder := trimPrefix "file://" $url -}}
{{- if and $url (ne $mode "watcher") (not (contains "://" $folder)) -}}
  {{- $mounts := ternary list (list (dict "mountPath" "/data")) $isFleet -}}
  {{- $isMounted := false -}}
  {{- range concat $mounts .Values.extraVolumeMounts -}}
    {{- $isMounted = or $isMounted (hasPrefix (printf "%s/" (clean .mountPath)) (printf "%s/" (clean $folder))) -}}
  {{- end -}}
  {{- if not $isMounted -}}
    {{- fail "settings.delta.url is a folder on no shared volume. Mount one with extraVolumes and extraVolumeMounts, or use object storage." -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "whypending.checkShards" -}}
{{- $stores := .Values.shardStores -}}
{{- if or (ne .Values.mode "analyzer") .Settings.kafka.shard -}}
  {{- fail "`shards` is for mode=analyzer, and takes the place of settings.kafka.shard." -}}
{{- else if not $stores -}}
  {{- fail "Say where the shards' stores come from. Set shardStores=split to keep an analyzer's history, or shardStores=new if there is none." -}}
{{- end -}}
{{- /* Without a live Deployment to look at, the pods' own checks in files/ stand in for these. */ -}}
{{- with .Live -}}
  {{- $command := first (first .spec.template.spec.containers).args -}}
  {{- $count := dig "metadata" "annotations" "whypending/shards" "" . -}}
  {{- $wasSplitting := eq (dig "metadata" "annotations" "whypending/shard-stores" "" .) "split" -}}
  {{- if eq $command "run" -}}
    {{- fail "Only an analyzer's store can be split. Move to mode=analyzer with shards=1 first." -}}
  {{- else if or (and (eq $command "analyze") (ne $stores "split")) (and $wasSplitting (eq $stores "new")) -}}
    {{- fail "This release has an analyzer's history, which the shards would lack. Set shardStores=split, and then existing." -}}
  {{- else if and $count (ne $count (toString $.Values.shards)) (not (and $wasSplitting (eq $stores "split"))) -}}
    {{- fail (printf "This release has %s shards, and their history cannot be divided again. Keep that number, or install a new release with another settings.delta.url." $count) -}}
  {{- else if and $wasSplitting (eq $stores "existing") -}}
    {{- $job := lookup "batch/v1" "Job" $.Release.Namespace (dig "metadata" "annotations" "whypending/split-job" "" .) -}}
    {{- if and $job (not (dig "status" "succeeded" 0 $job)) -}}
      {{- fail (printf "The split has not succeeded. Wait for job/%s, or read its log." $job.metadata.name) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{- define "whypending.checkExposure" -}}
{{- $service := .Values.service -}}
{{- if and (ne $service.type "ClusterIP") (not (include "whypending.hasTls" .)) -}}
  {{- fail (printf "A %s Service would send the SQL password and data out of the cluster in the clear. Set existingSecrets.sqlTls." $service.type) -}}
{{- end -}}
{{- if and $service.loadBalancerSourceRanges (ne $service.type "LoadBalancer") -}}
  {{- fail "service.loadBalancerSourceRanges would keep nobody out. Set service.type=LoadBalancer, or use networkPolicy." -}}
{{- end -}}
{{- end -}}
