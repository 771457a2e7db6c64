{{- include "whypending.prepare" . }}
{{- if and .Values.rbac.create (include "whypending.watchesOwnCluster" .) }}
{{- $watch := .Settings.watch }}
{{- $namespaces := $watch.namespaces | default list | uniq }}
{{- $autoscaler := $watch.autoscaler_namespace | default "kube-system" }}

{{- /* Rules by the namespace in which they hold. The empty name stands for the whole cluster. */}}
{{- $rules := dict }}
{{- $kinds := .Files.Get "kinds.yaml" | fromYamlArray }}
{{- if $watch.log_tails }}
  {{- $kinds = append $kinds (dict "group" "" "resource" "pods/log" "verbs" (list "get")) }}
{{- end }}
{{- range $kind := $kinds }}
  {{- $rule := dict "apiGroups" (list $kind.group) "resources" (list $kind.resource) "verbs" ($kind.verbs | default (list "list" "watch")) }}
  {{- $scopes := $namespaces | default (list "") }}
  {{- if $kind.clusterScoped }}
    {{- $scopes = list "" }}
  {{- else if $kind.objectName }}
    {{- /* Some managed clusters refuse a Role in kube-system, so this one name is granted in every namespace. */}}
    {{- $scopes = list (ternary $autoscaler "" $.Values.rbac.namespaceOnly) }}
    {{- $_ := set $rule "resourceNames" (list $kind.objectName) }}
  {{- end }}
  {{- $wanted := and (or $watch.services (not $kind.optIn)) (not (has $kind.group $.Values.rbac.skipGroups)) }}
  {{- range $scope := $scopes }}
    {{- if and $wanted (or (not $.Values.rbac.namespaceOnly) (has $scope $namespaces)) }}
      {{- $_ := set $rules $scope (append (get $rules $scope | default list) $rule) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* These live outside the release's namespace, where its name alone is not unique. */}}
{{- $name := printf "%s:%s" .Release.Namespace (include "whypending.name" .) }}
{{- range $scope, $granted := $rules }}
{{- $kind := ternary "ClusterRole" "Role" (empty $scope) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "whypending.metadata" (dict "root" $ "name" $name "namespace" $scope) | nindent 2 }}
rules: {{- toYaml $granted | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "whypending.metadata" (dict "root" $ "name" $name "namespace" $scope) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "whypending.serviceAccount" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
