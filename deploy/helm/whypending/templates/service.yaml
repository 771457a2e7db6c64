{{- if ne .Values.mode "watcher" -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "whypending.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whypending.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  # The pod is unready while its broker or cluster is away, which is when its history is wanted most.
  publishNotReadyAddresses: true
  selector: {{- include "whypending.selector" . | nindent 4 }}
  # Metrics have no login, so they stay off a Service that may face outwards.
  ports:
    - {name: sql, port: 25432, targetPort: sql}
{{- end }}
