{{- include "whypending.prepare" . }}
{{- $report := .Values.report }}
{{- if include "whypending.reports" . }}
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "whypending.metadata" (dict "root" . "name" (printf "%s-report" (include "whypending.name" .))) | nindent 2 }}
spec:
  schedule: {{ quote $report.schedule }}
  timeZone: {{ quote $report.timeZone }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 8
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600
      # A second pod could post a second time, so the command itself retries what is safe to retry.
      backoffLimit: 0
      # It exits with 143 only if it was stopped before it had posted, as when its node is drained.
      podFailurePolicy:
        rules:
          - action: Ignore
            onExitCodes: {containerName: report, operator: In, values: [143]}
      template:
        metadata: {{- include "whypending.podMetadata" (dict "root" . "labels" (dict "app.kubernetes.io/component" "report")) | nindent 10 }}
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
                - "--endpoint=postgresql://{{ include "whypending.name" . }}:25432{{ if include "whypending.hasTls" . }}?sslmode=require{{ end }}"
                - --format={{ $report.format }}
                - --retry-for=45m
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
              {{- with .Values.extraEnvFrom }}
              envFrom: {{- toYaml . | nindent 16 }}
              {{- end }}
              {{- include "whypending.resources" (list . "report") | nindent 14 }}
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
