{{- if ne .Values.mode "watcher" }}
{{- if not .Values.persistence.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "whypending.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whypending.labels" . | nindent 4 }}
  annotations:
    # History cannot be had again, so it outlives `helm uninstall`.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size | quote }}
{{- end }}
{{- if not .Values.existingSecrets.sql }}
{{- $earlier := lookup "v1" "Secret" .Release.Namespace (include "whypending.sqlSecret" .) }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "whypending.sqlSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whypending.labels" . | nindent 4 }}
data:
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) $earlier | quote }}
{{- end }}
{{- end }}
