{{- include "whypending.prepare" . }}
{{- $claims := dict }}
{{- range .Processes }}
  {{- if and .claim (or .shard (not $.Values.persistence.existingClaim)) }}
    {{- $_ := set $claims .claim $.Values.persistence }}
  {{- end }}
  {{- /* During the split no pod would bind it, and `helm --wait` would wait for that. */}}
  {{- if and .backupClaim (not $.Values.backup.existingClaim) (not (include "whypending.isSplitting" $)) }}
    {{- $_ := set $claims .backupClaim $.Values.backup }}
  {{- end }}
{{- end }}
{{- /* History cannot be had again, so it outlives an uninstall and a change of mode. */}}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $name, $volume := $claims }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "whypending.metadata" (dict "root" $ "name" $name "annotations" (merge dict ($volume.annotations | default dict) $kept)) | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $volume.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote $volume.size }}
{{- end }}
