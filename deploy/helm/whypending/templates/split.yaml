{{- include "whypending.prepare" . }}
{{- if include "whypending.isSplitting" . }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "whypending.metadata" (dict "root" . "name" (include "whypending.splitJob" .) "labels" (dict "app.kubernetes.io/component" "split")) | nindent 2 }}
spec:
  # The first tries fail while the analyzer is still stopping.
  backoffLimit: 8
  template: {{- include "whypending.splitPod" . | nindent 4 }}
{{- end }}
