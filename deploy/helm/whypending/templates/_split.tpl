{{/* One pod mounts every claim, since a ReadWriteOnce volume is on one node at a time. */}}
{{- define "whypending.splitPod" -}}
metadata: {{- include "whypending.podMetadata" (dict "root" . "labels" (dict "app.kubernetes.io/component" "split")) | nindent 2 }}
spec:
  {{- include "whypending.pod" . | nindent 2 }}
  automountServiceAccountToken: false
  restartPolicy: Never
  containers:
    - name: split
      {{- include "whypending.container" . | nindent 6 }}
      {{- include "whypending.script" (list . "split") | nindent 6 }}
      args:
        - /data/whypending.duckdb
        {{- range rest .Processes }}
        - /shards/{{ .name }}
        {{- end }}
      env: {{- include "whypending.env" . | nindent 8 }}
      {{- include "whypending.resources" (list . "writer") | nindent 6 }}
      volumeMounts:
        {{- include "whypending.volumeMounts" . | nindent 8 }}
        - {name: data, mountPath: /data}
        {{- range rest .Processes }}
        - {name: {{ .name }}, mountPath: /shards/{{ .name }}}
        {{- end }}
  volumes:
    {{- include "whypending.volumes" . | nindent 4 }}
    {{- range .Processes }}
    - {name: {{ if .shard }}{{ .name }}{{ else }}data{{ end }}, persistentVolumeClaim: {claimName: {{ quote .claim }}}}
    {{- end }}
{{- end -}}

{{/* A Job's pod cannot change, so other values make another Job. */}}
{{- define "whypending.splitJob" -}}
{{- printf "%s-split-%s" (include "whypending.name" .) (include "whypending.splitPod" . | sha256sum | trunc 6) -}}
{{- end -}}
