{{/*
Reads text as the program does ("45m", "a,b", "yes", a table in JSON), so that the templates see real types
and can check what JSON Schema cannot check in text. `generated/settings.json` describes each setting.
*/}}

{{/* Converts `.table` in place. Takes `table`, `schema` and `path`. */}}
{{- define "whypending.convertTable" -}}
{{- range $key, $value := .table -}}
  {{- $path := printf "%s.%s" $.path $key -}}
  {{- $schema := dig "properties" $key $.schema.additionalProperties $.schema -}}
  {{- range $pattern, $inner := $.schema.patternProperties -}}
    {{- if regexMatch $pattern $key }}{{ $schema = $inner }}{{ end -}}
  {{- end -}}
  {{- if kindIs "invalid" $value -}}
    {{- $_ := unset $.table $key -}}
  {{- else if kindIs "bool" $schema -}}
    {{- fail (printf "There is no setting %s. See docs/configuration.md." $path) -}}
  {{- else -}}
    {{- $setting := dict "value" $value "schema" $schema "path" $path -}}
    {{- if kindIs "string" $value }}{{ include "whypending.fromText" $setting }}{{ end -}}
    {{- include "whypending.checkSetting" $setting -}}
    {{- $_ := set $.table $key $setting.value -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* Replaces `.value`. Text that cannot be read stays, and then fails the check of its type. */}}
{{- define "whypending.fromText" -}}
{{- $type := .schema.type | default "" -}}
{{- $word := .value | trim | lower -}}
{{- $value := .value -}}
{{- if .schema.enum -}}
  {{- range .schema.enum }}{{ if eq (lower .) $word }}{{ $value = . }}{{ end }}{{ end -}}
{{- else if eq $type "boolean" -}}
  {{- $value = dig $word $value (dict "true" true "yes" true "on" true "1" true "false" false "no" false "off" false "0" false) -}}
{{- else if eq $type "array" -}}
  {{- $value = regexSplit `\s*,\s*` (trim .value) -1 | compact -}}
{{- else if and (eq $type "object") .schema.format -}}
  {{- $table := fromJson .value -}}
  {{- if not $table.Error }}{{ $value = $table }}{{ end -}}
{{- else if and .schema.format (regexMatch `^([0-9.]+ ?[smhdw] ?)+$` $word) -}}
  {{- $value = 0.0 -}}
  {{- range regexFindAll `[0-9.]+ ?[smhdw]` $word -1 -}}
    {{- $unit := get (dict "s" 1 "m" 60 "h" 3600 "d" 86400 "w" 604800) (trunc -1 .) -}}
    {{- $value = addf $value (mulf (regexFind `[0-9.]+` .) $unit) -}}
  {{- end -}}
{{- else if and (has $type (list "number" "integer")) (regexMatch `^-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?$` $word) -}}
  {{- $value = float64 $word -}}
{{- end -}}
{{- $_ := set . "value" $value -}}
{{- end -}}

{{/* No message repeats the value, which may be a secret in the wrong place. */}}
{{- define "whypending.checkSetting" -}}
{{- $schema := .schema -}}
{{- $type := $schema.type | default "" -}}
{{- $expected := "" -}}
{{- if $schema.enum -}}
  {{- if not (has .value $schema.enum) }}{{ $expected = printf "one of %s" (join ", " $schema.enum) }}{{ end -}}
{{- else if eq $type "boolean" -}}
  {{- if not (has (toString .value) (list "true" "false" "1" "0")) }}{{ $expected = "true or false" }}{{ end -}}
{{- else if eq $type "string" -}}
  {{- if not (and (kindIs "string" .value) (regexMatch ($schema.pattern | default "") .value)) -}}
    {{- $expected = printf "text that matches %s" ($schema.pattern | default ".*") -}}
  {{- end -}}
{{- else if eq $type "array" -}}
  {{- if kindIs "slice" .value -}}
    {{- range .value }}{{ include "whypending.checkSetting" (dict "value" . "schema" $schema.items "path" $.path) }}{{ end -}}
  {{- else }}{{ $expected = "a list" }}{{ end -}}
{{- else if eq $type "object" -}}
  {{- if kindIs "map" .value -}}
    {{- include "whypending.convertTable" (dict "table" .value "schema" $schema "path" .path) -}}
  {{- else }}{{ $expected = "a table" }}{{ end -}}
{{- else if $type -}}
  {{- $number := float64 .value -}}
  {{- $fits := and (has (kindOf .value) (list "float64" "int64" "int")) (or (eq $type "number") (eq $number (floor $number))) -}}
  {{- $limits := list -}}
  {{- range $bound := list (list "minimum" "at least") (list "exclusiveMinimum" "above") (list "maximum" "at most") (list "exclusiveMaximum" "below") -}}
    {{- if hasKey $schema (first $bound) -}}
      {{- $limit := get $schema (first $bound) -}}
      {{- $limits = append $limits (printf "%s %s" (last $bound) (toJson $limit)) -}}
      {{- $holds := dict "at least" (ge $number $limit) "above" (gt $number $limit) "at most" (le $number $limit) "below" (lt $number $limit) -}}
      {{- $fits = and $fits (get $holds (last $bound)) -}}
    {{- end -}}
  {{- end -}}
  {{- if not $fits }}{{ $expected = printf "a %snumber %s" (ternary "whole " "" (eq $type "integer")) (join " and " $limits) }}{{ end -}}
{{- end -}}
{{- with $expected }}{{ fail (printf "%s is wrong: expected %s." $.path .) }}{{ end -}}
{{- end -}}
