{{- include "whypending.prepare" . }}
{{- if ne .Values.mode "watcher" }}
{{- $service := .Values.service }}
{{- $facesOutwards := ne $service.type "ClusterIP" }}
apiVersion: v1
kind: Service
metadata: {{- include "whypending.metadata" (dict "root" . "labels" $service.labels "annotations" $service.annotations) | nindent 2 }}
spec:
  type: {{ $service.type }}
  {{- with $service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
  {{- if and $service.loadBalancerClass (eq $service.type "LoadBalancer") }}
  loadBalancerClass: {{ quote $service.loadBalancerClass }}
  {{- end }}
  {{- if and $service.externalTrafficPolicy $facesOutwards }}
  externalTrafficPolicy: {{ $service.externalTrafficPolicy }}
  {{- end }}
  # The pod is unready while its broker or cluster is away, which is when its history is wanted most.
  publishNotReadyAddresses: true
  # The same in every mode, so that a change of mode that fails leaves SQL served.
  selector:
    {{- include "whypending.instance" . | nindent 4 }}
    whypending/serves: sql
  # Metrics have no login, so they stay off a Service that may face outwards.
  ports:
    - name: sql
      port: 25432
      targetPort: sql
      {{- if and $service.nodePort $facesOutwards }}
      nodePort: {{ int $service.nodePort }}
      {{- end }}
{{- end }}
