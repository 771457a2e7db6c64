{{- $report := .Values.report }}
{{- if and $report.enabled (ne .Values.mode "watcher") -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "whypending.name" . }}-report
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "whypending.labels" . | nindent 4 }}
spec:
  schedule: {{ quote $report.schedule }}
  timeZone: {{ quote $report.timeZone }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 8
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels:
            {{- merge (dict "app.kubernetes.io/component" "report") (include "whypending.instance" . | fromYaml) .Values.podLabels | toYaml | nindent 12 }}
          {{- with .Values.podAnnotations }}
          annotations: {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          {{- include "whypending.pod" . | nindent 10 }}
          automountServiceAccountToken: false
          restartPolicy: Never
          containers:
            - name: report
              {{- include "whypending.container" . | nindent 14 }}
              {{- if $report.existingClaim }}
              command: [sh, -c, 'exec whypending "$@" -o "/reports/`date -u +%F`.{{ $report.format }}"', sh]
              {{- else }}
              command: [whypending]
              {{- end }}
              args:
                - report
                - "--endpoint=postgresql://{{ include "whypending.name" . }}:25432{{ if .Values.existingSecrets.sqlTls }}?sslmode=require{{ end }}"
                - --format={{ $report.format }}
                {{- if .Values.existingSecrets.webhook }}
                - --post
                {{- end }}
                {{- with $report.extraArgs }}{{ toYaml . | nindent 16 }}{{ end }}
              env:
                {{- with .Values.existingSecrets.webhook }}
                - name: WHYPENDING_REPORT_WEBHOOK
                  valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
                {{- end }}
                {{- include "whypending.env" . | nindent 16 }}
              resources: {{- toYaml .Values.resources.report | nindent 16 }}
              volumeMounts:
                {{- include "whypending.volumeMounts" . | nindent 16 }}
                {{- if $report.existingClaim }}
                - {name: reports, mountPath: /reports}
                {{- end }}
          volumes:
            {{- include "whypending.volumes" . | nindent 12 }}
            {{- with $report.existingClaim }}
            - {name: reports, persistentVolumeClaim: {claimName: {{ quote . }}}}
            {{- end }}
{{- end }}
