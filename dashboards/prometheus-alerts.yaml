groups:
  - name: sandwatch
    rules:
      - alert: SandwatchDown
        # A job of any other name is known by what it has reported.
        expr: up{job="sandwatch"} == 0 or (up == 0 and on (job) last_over_time(sandwatch_listening[1d]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: sandwatch does not answer, so sandboxes may be unwatched or unable to start
      - alert: SandwatchNotListening
        expr: sandwatch_listening == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The socket is gone, so new sandboxes cannot connect
      - alert: SandwatchSandboxUnwatched
        expr: sandwatch_sandboxes_unwatched > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Sandboxes are running unwatched; sandwatch status names them
      - alert: SandwatchSandboxUnverified
        expr: sandwatch_sandboxes_unverified > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sandboxes could not be killed; run sandwatch doctor
      - alert: SandwatchActionFailed
        expr: increase(sandwatch_actions_total{status=~"failed|refused"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: An offender was not stopped
      - alert: SandwatchStoreFailing
        expr: sandwatch_store_failing == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Events cannot be stored
      - alert: SandwatchPointsDropped
        expr: increase(sandwatch_packets_dropped_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Sandboxes have dropped trace points
      - alert: SandwatchWorkerRestarted
        expr: increase(sandwatch_worker_restarts_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The worker crashed or hung
      - alert: SandwatchReloadRefused
        expr: increase(sandwatch_reload_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A reload was refused, and the old rules still apply
      - alert: SandwatchOutputBehind
        expr: sandwatch_output_queue_length > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Alerts are waiting for an output
