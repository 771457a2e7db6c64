# For `promtool test rules`. Each alert fires for its fault, and a sound fleet raises none.
rule_files: [../../deploy/helm/whypending/files/prometheus-rules.yaml]
evaluation_interval: 1m
tests:
  - name: a sound shard and its fleet
    interval: 1m
    input_series:
      - {series: 'up{job="whypending", instance="a"}', values: 1x10 0 0 1x120}
      - {series: 'whypending_healthy{job="whypending", instance="a"}', values: 1x10 stale _ 1x120}
      - {series: 'process_start_time_seconds{job="whypending", instance="a"}', values: 0x10 stale _ 700x120}
      - {series: 'whypending_ready{job="whypending", instance="a"}', values: 0x3 1x120}
      - {series: 'whypending_kafka_up{job="whypending", instance="a"}', values: 1x120}
      - {series: 'whypending_lag_seconds{job="whypending", instance="a", cluster="prod"}', values: 5x120}
      - {series: 'whypending_lag_seconds{job="whypending", instance="fleet", cluster="prod"}', values: 130x120}
      - {series: 'whypending_rejected_records_total{job="whypending", instance="a"}', values: 7x120}
      - {series: 'whypending_disk_free_bytes{job="whypending", instance="a"}', values: 60x120}
      - {series: 'whypending_disk_size_bytes{job="whypending", instance="a"}', values: 100x120}
      - {series: 'whypending_store_bytes{job="whypending", instance="a"}', values: 40x120}
      - {series: 'whypending_store_bytes{job="whypending", instance="no cluster yet"}', values: 1x120}
      - {series: 'whypending_delta_up{job="whypending", instance="a"}', values: 1x30 0x5 1x90}
      - {series: 'whypending_delta_last_success_timestamp_seconds{job="whypending", instance="a"}', values: 0+60x120}
      - {series: 'whypending_cluster_up{job="whypending", instance="w", cluster="prod"}', values: 1x120}
      - {series: 'whypending_watch_up{job="whypending", instance="w", cluster="prod", kind="Pod"}', values: 1x120}
      # A second watcher is covered for, and a watcher of namespaces may not read Nodes.
      - {series: 'whypending_watch_up{job="whypending", instance="x", cluster="prod", kind="Pod"}', values: 0x120}
      - {series: 'whypending_watch_up{job="whypending", instance="w", cluster="prod", kind="Node"}', values: 0x120}
      - {series: 'up{job="another", instance="b"}', values: 0x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2h])', eval_time: 2h, exp_samples: []}

  - name: the only process goes, and its target with it
    interval: 1m
    input_series:
      - {series: 'whypending_healthy{job="whypending", instance="a"}', values: 1x5 stale}
      - {series: 'whypending_healthy{job="another", instance="b"}', values: 1x20}
    alert_rule_test:
      - {alertname: WhypendingProcessIsMissing, eval_time: 10m, exp_alerts: []}
      - alertname: WhypendingProcessIsMissing
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Only 0 of whypending's processes give metrics. Look for one that has stopped or cannot start.

  - name: one fault each
    interval: 1m
    input_series:
      - {series: 'up{job="whypending", instance="dead"}', values: 0x70}
      - {series: 'whypending_healthy{job="whypending", instance="unready"}', values: 1x70}
      - {series: 'whypending_ready{job="whypending", instance="unready"}', values: 0x70}
      - {series: 'process_start_time_seconds{job="whypending", instance="crashing"}', values: 0x50 1x5 2x5 3x5}
      - {series: 'whypending_lag_seconds{job="whypending", instance="a", cluster="prod"}', values: 0+60x70}
      - {series: 'whypending_lag_seconds{job="whypending", instance="fleet", cluster="prod"}', values: 0+60x70}
      - {series: 'whypending_cluster_up{job="whypending", instance="w", cluster="away"}', values: 0x70}
      - {series: 'whypending_watch_up{job="whypending", instance="w", cluster="refused", kind="Event"}', values: 0x70}
      - {series: 'whypending_rejected_records_total{job="whypending", instance="a"}', values: 0x30 1x40}
      - {series: 'whypending_kafka_oversize_records_total{job="whypending", instance="w"}', values: 0x30 1x40}
      - {series: 'whypending_disk_free_bytes{job="whypending", instance="full"}', values: 9x70}
      - {series: 'whypending_disk_size_bytes{job="whypending", instance="full"}', values: 100x70}
      - {series: 'whypending_disk_free_bytes{job="whypending", instance="tight"}', values: 40x70}
      - {series: 'whypending_disk_size_bytes{job="whypending", instance="tight"}', values: 100x70}
      - {series: 'whypending_store_bytes{job="whypending", instance="tight"}', values: 60x70}
      - {series: 'whypending_delta_up{job="whypending", instance="refused"}', values: 0x70}
      - {series: 'whypending_delta_up{job="whypending", instance="hanging"}', values: 1x70}
      - {series: 'whypending_delta_last_success_timestamp_seconds{job="whypending", instance="hanging"}', values: -1800x70}
    promql_expr_test:
      - expr: count by (alertname, instance, cluster) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="WhypendingIsDown", instance="dead"}'}
          - {value: 1, labels: '{alertname="WhypendingIsNotReady", instance="unready"}'}
          - {value: 1, labels: '{alertname="WhypendingKeepsRestarting", instance="crashing"}'}
          - {value: 1, labels: '{alertname="WhypendingClusterIsStale", cluster="prod"}'}
          - {value: 1, labels: '{alertname="WhypendingWatchIsDown", cluster="away"}'}
          - {value: 1, labels: '{alertname="WhypendingWatchIsDown", cluster="refused"}'}
          - {value: 1, labels: '{alertname="WhypendingRejectsRecords", instance="a"}'}
          - {value: 1, labels: '{alertname="WhypendingDropsRecords", instance="w"}'}
          - {value: 1, labels: '{alertname="WhypendingDiskIsNearlyFull", instance="full"}'}
          - {value: 1, labels: '{alertname="WhypendingHasNoRoomForACopy", instance="tight"}'}
          - {value: 1, labels: '{alertname="WhypendingDeltaIsBehind", instance="refused"}'}
          - {value: 1, labels: '{alertname="WhypendingDeltaIsBehind", instance="hanging"}'}
    alert_rule_test:
      - alertname: WhypendingClusterIsStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: whypending, cluster: prod}
            exp_annotations:
              summary: The data of prod is 20m 0s old. Check its watcher, Kafka and the analyzer.

  - name: nothing ever arrives
    interval: 1m
    input_series:
      - {series: 'whypending_healthy{job="whypending", instance="a"}', values: 1x40}
      - {series: 'whypending_store_bytes{job="whypending", instance="a"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples: [{value: 1, labels: '{alertname="WhypendingHasNoData"}'}]

  - name: backups
    interval: 4m
    input_series:
      - {series: 'whypending_healthy{job="whypending", instance="recent"}', values: 1x420}
      - {series: 'whypending_last_backup_timestamp_seconds{job="whypending", instance="never"}', values: 0x420}
      - {series: 'whypending_queued_records{job="whypending", instance="never"}', values: 0x420}
      - {series: 'whypending_last_backup_timestamp_seconds{job="whypending", instance="old"}', values: 60x420}
      - {series: 'whypending_kafka_up{job="whypending", instance="old"}', values: 0x420}
      - {series: 'whypending_last_backup_timestamp_seconds{job="whypending", instance="recent"}', values: 14400x420}
      - {series: 'whypending_kafka_up{job="whypending", instance="recent"}', values: 1x420}
      - {series: 'whypending_last_backup_timestamp_seconds{job="whypending", instance="fleet"}', values: 0x420}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 28h
        exp_samples:
          - {value: 1, labels: '{alertname="WhypendingBackupIsOld", instance="never"}'}
          - {value: 1, labels: '{alertname="WhypendingBackupIsOld", instance="old"}'}
