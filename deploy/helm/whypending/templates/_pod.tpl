{{/* What every pod has in common. */}}

{{/* Takes `root` and `labels`, and may take `annotations`. The user's labels never replace one that is selected on. */}}
{{- define "whypending.podMetadata" -}}
{{- $values := .root.Values -}}
labels: {{- merge (include "whypending.instance" .root | fromYaml) .labels $values.podLabels $values.commonLabels | toYaml | nindent 2 }}
{{- with merge dict (.annotations | default dict) $values.podAnnotations $values.commonAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "whypending.pod" -}}
serviceAccountName: {{ include "whypending.serviceAccount" . | quote }}
# A Service whose name begins with `whypending` would set WHYPENDING_* variables.
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.podSecurityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "affinity" "tolerations" "topologySpreadConstraints" }}
{{- with get $.Values $key }}
{{ toYaml (dict $key .) }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "whypending.container" -}}
{{- $image := .Values.image -}}
{{- if $image.digest -}}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with .Values.securityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end -}}

{{- define "whypending.env" -}}
- {name: HOME, value: /tmp}
- {name: WHYPENDING_CONFIG, value: /etc/whypending/whypending.json}
{{- if ne .Values.mode "watcher" }}
- name: WHYPENDING_SQL_PASSWORD
  valueFrom: {secretKeyRef: {name: {{ include "whypending.sqlSecret" . | quote }}, key: password}}
{{- end }}
{{- if .Values.caBundle.configMap }}
- {name: SSL_CERT_FILE, value: {{ printf "/etc/whypending-ca/%s" .Values.caBundle.key | quote }}}
{{- end }}
{{- with .Values.proxy.url }}
- {name: HTTPS_PROXY, value: {{ quote . }}}
- {name: NO_PROXY, value: {{ append $.Values.proxy.noProxy "$(KUBERNETES_SERVICE_HOST)" | join "," | quote }}}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The `resources` of the `watcher`, a `writer` or the `report`. Takes the context and that name. */}}
{{- define "whypending.resources" -}}
resources: {{- get ((first .).Values.resources | default dict) (last .) | default dict | toYaml | nindent 2 }}
{{- end -}}

{{/* A container's `command` that runs a script of files/. Takes the context and the script's name. */}}
{{- define "whypending.script" -}}
command:
  - sh
  - -c
  - | {{- (first .).Files.Get (printf "files/%s.sh" (last .)) | replace "\r" "" | trim | nindent 4 }}
  - {{ last . }}
{{- end -}}

{{- define "whypending.volumeMounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: settings, mountPath: /etc/whypending, readOnly: true}
{{- if .Values.caBundle.configMap }}
- {name: ca, mountPath: /etc/whypending-ca, readOnly: true}
{{- end }}
{{- with .Values.extraVolumeMounts }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{- define "whypending.volumes" -}}
- {name: tmp, emptyDir: {}}
- {name: settings, configMap: {name: {{ include "whypending.name" . }}}}
{{- with .Values.caBundle.configMap }}
- {name: ca, configMap: {name: {{ quote . }}}}
{{- end }}
{{- with .Values.extraVolumes }}
{{ toYaml . }}
{{- end }}
{{- end -}}
