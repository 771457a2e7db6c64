{{- include "whypending.prepare" . }}
{{- if .Values.serviceAccount.create }}
{{- $annotations := merge (include "whypending.identityAnnotation" . | fromYaml) .Values.serviceAccount.annotations }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "whypending.metadata" (dict "root" . "name" (include "whypending.serviceAccount" .) "annotations" $annotations) | nindent 2 }}
{{- end }}
