# Alerts on whypending itself. The chart's PrometheusRule is made from this file.
#
# To load it into Prometheus yourself, scrape every process under the job `whypending`, and then:
# - in WhypendingProcessIsMissing, replace the 1 with the number of processes that you run;
# - in WhypendingBackupIsOld, replace the 26 hours if you do not back up daily.
groups:
  - name: whypending
    rules:
      # Every other rule is silent about a process that gives no metrics.
      - alert: WhypendingProcessIsMissing
        expr: |-
          (count(whypending_healthy{job="whypending"}) or vector(0)) < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Only {{ $value }} of whypending's processes give metrics. Look for one that has stopped or cannot start.

      - alert: WhypendingIsDown
        expr: |-
          up{job="whypending"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."

      # A process that keeps crashing can answer often enough to reset the two rules above.
      - alert: WhypendingKeepsRestarting
        expr: |-
          changes(process_start_time_seconds{job="whypending"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes. Read its last log."

      - alert: WhypendingIsNotReady
        expr: |-
          whypending_ready{job="whypending"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Records do not flow through {{ $labels.instance }}. Its /readyz says why.

      - alert: WhypendingClusterIsStale
        expr: |-
          max by (job, cluster) (whypending_lag_seconds{job="whypending"}) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The data of {{ $labels.cluster }} is {{ $value | humanizeDuration }} old. Check its watcher, Kafka and the analyzer.

      # A store with no cluster has no lag to grow.
      - alert: WhypendingHasNoData
        expr: |-
          count by (job) (whypending_store_bytes{job="whypending"})
          unless count by (job) (whypending_lag_seconds{job="whypending"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: No cluster has reached the store. Check the watchers, the topic and delta.url.

      - alert: WhypendingWatchIsDown
        expr: |-
          count by (job, cluster) (max by (job, cluster, kind) (whypending_watch_up{job="whypending", kind=~"Pod|Event"}) == 0)
          or max by (job, cluster) (whypending_cluster_up{job="whypending"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The pods or events of {{ $labels.cluster }} are not being watched. Run `whypending doctor`.

      - alert: WhypendingRejectsRecords
        expr: |-
          increase(whypending_rejected_records_total{job="whypending"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not use some records. The view rejected_records says why."

      - alert: WhypendingDropsRecords
        expr: |-
          increase(whypending_kafka_oversize_records_total{job="whypending"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} had records too large for Kafka. Raise kafka.max_message_bytes."

      - alert: WhypendingDiskIsNearlyFull
        expr: |-
          whypending_disk_free_bytes{job="whypending"} / whypending_disk_size_bytes{job="whypending"} < 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The disk of {{ $labels.instance }} has {{ $value | humanizePercentage }} free. Enlarge it, or shorten the retention.

      - alert: WhypendingHasNoRoomForACopy
        expr: |-
          whypending_disk_free_bytes{job="whypending"} < whypending_store_bytes{job="whypending"}
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} has no room for a backup or a migration. Enlarge it.

      # Only `analyze` and `run` have the last two metrics. A fleet's store needs no backup.
      - alert: WhypendingBackupIsOld
        expr: |-
          time() - whypending_last_backup_timestamp_seconds{job="whypending"} > 26 * 3600
          and on (job, instance) (whypending_kafka_up{job="whypending"} or whypending_queued_records{job="whypending"})
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The store of {{ $labels.instance }} has no recent backup. Read the backup's log.

      # The second half is for an attempt that hangs, and so never fails.
      - alert: WhypendingDeltaIsBehind
        expr: |-
          whypending_delta_up{job="whypending"} == 0
          or time() - whypending_delta_last_success_timestamp_seconds{job="whypending"} > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not publish to delta.url, or does not merge from it. Its log says why."
