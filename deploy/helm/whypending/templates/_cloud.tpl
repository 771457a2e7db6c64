{{/* The cloud that the pods act in, if any: to ask about machines, or to reach the storage. */}}
{{- define "whypending.cloud" -}}
{{- $name := .Values.cloud.name | default .Settings.watch.cloud | default "" -}}
{{- if and .Values.cloud.identity (not $name) -}}
  {{- fail "cloud.identity needs cloud.name. Set it to aws, gcp or azure." -}}
{{- end -}}
{{- if and .Values.cloud.identity (not .Values.serviceAccount.create) -}}
  {{- fail "The chart cannot annotate a service account that it does not create. Annotate yours, and leave cloud.identity out." -}}
{{- end -}}
{{- if or (include "whypending.watches" .) .Settings.delta.url }}{{ $name }}{{ end -}}
{{- end -}}

{{/* The service account's annotation for the cloud's workload identity, as YAML. */}}
{{- define "whypending.identityAnnotation" -}}
{{- $keys := dict "aws" "eks.amazonaws.com/role-arn" "gcp" "iam.gke.io/gcp-service-account" "azure" "azure.workload.identity/client-id" -}}
{{- $key := get $keys (include "whypending.cloud" .) -}}
{{- if and $key .Values.cloud.identity }}{{ toYaml (dict $key .Values.cloud.identity) }}{{ end -}}
{{- end -}}

{{/* Azure gives a token only to a pod with this label. */}}
{{- define "whypending.identityLabel" -}}
{{- if eq (include "whypending.cloud" .) "azure" }}azure.workload.identity/use: "true"{{ end -}}
{{- end -}}
