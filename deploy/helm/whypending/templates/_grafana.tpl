{{/* Takes the context and the password. A test holds this to what `whypending dashboards export` writes. */}}
{{- define "whypending.datasource" -}}
{{- $root := first . -}}
{{- $grafana := $root.Settings.grafana -}}
apiVersion: 1
datasources:
  - uid: whypending
    name: whypending
    type: grafana-postgresql-datasource
    access: proxy
    isDefault: false
    url: {{ quote $grafana.sql_address }}
    user: whypending
    jsonData:
      database: whypending
      sslmode: {{ $grafana.sql_sslmode | default (ternary "disable" "require" (empty (include "whypending.hasTls" $root))) }}
      postgresVersion: 1500
      timescaledb: false
      maxOpenConns: 4
      maxIdleConns: 2
      maxIdleConnsAuto: false
    secureJsonData:
      password: {{ last . | toJson }}
{{ end -}}
