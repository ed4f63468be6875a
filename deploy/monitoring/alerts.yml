# Prometheus's alerting rules. They expect the scrape job to be called dsec.
groups:
  - name: dsec
    rules:
      - alert: DSecServerDown
        expr: up{job="dsec"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics"
          description: Its sandboxes run on, but take no calls. Read its log, and start it again.

      - alert: DSecPlatformFaults
        expr: >
          sum by (instance) (rate(dsec_faults_total[5m]))
          > 0.01 * sum by (instance) (
            sum by (instance) (rate(dsec_commands_total[5m]))
            + sum by (instance) (rate(dsec_fncalls_total[5m]))
            + sum by (instance) (rate(dsec_creates_total[5m])))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The platform fails over 1% of the calls on {{ $labels.instance }}"
          description: Trainers are masking those rollouts. Its log says why.

      - alert: DSecSandboxesLost
        expr: sum by (instance) (increase(dsec_ends_total{reason=~"evicted|node_lost"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lost sandboxes"
          description: Unless it was drained, the host ran out of memory or the layer server died.

      - alert: DSecNotReady
        expr: dsec_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} admits no sandbox"
          description: Its /v1/ready says what it is short of.

      - alert: DSecCreatesQueued
        expr: dsec_queued > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Creates are waiting for room on {{ $labels.instance }}"
          description: Add nodes, or look for a job whose sandboxes nobody stops.

      - alert: DSecCommandsDelayed
        expr: >
          histogram_quantile(0.9, sum by (instance, le) (rate(dsec_command_delay_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} adds over a second to a tenth of its commands"
          description: Its CPUs or its disk are saturated, or it is bringing sandboxes back from swap.

      - alert: DSecCacheThrashing
        expr: >
          increase(dsec_cache_fetched_bytes_total[1h]) > 2 * dsec_cache_limit_bytes
          and dsec_cache_limit_bytes > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fetched twice its cache's size within an hour"
          description: Raise cache_limit_mb, or give it a larger disk.

      - alert: DSecNodesUnreachable
        expr: dsec_nodes{state="unreachable"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $value }} of the nodes"
          description: After lost_seconds their sandboxes are given up. `dsec node ls` names them.

      - alert: DSecNodesLost
        expr: delta(dsec_nodes{state="lost"}[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has given a node up, with its sandboxes"
          description: Unless someone removed it, it was silent for lost_seconds.

      - alert: DSecEtcdOutOfTouch
        expr: dsec_etcd_in_touch == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is cut off from etcd"
          description: After cached_seconds it refuses every token but the admin's.
