# A folder may include only itself and those listed before it; scripts/layers.py checks.
# Folders: base workload link ingest decode track fields language profile detect store pipeline deliver query http supervisor worker cli

# All that root can run.
root_sources = files(
  'base/action.c', 'base/arena.c', 'base/buf.c', 'base/config.c', 'base/document.c', 'base/document_load.c',
  'base/files.c', 'base/gap.c', 'base/io.c', 'base/ip.c', 'base/json.c', 'base/log.c', 'base/map.c', 'base/path.c',
  'base/places.c', 'base/settings.c', 'base/store_file.c', 'base/str.c', 'base/tcp.c', 'base/text.c', 'base/units.c',
  'base/vitals.c',
  'link/channel.c', 'link/outcome.c',
  'ingest/handshake.c', 'ingest/socket.c',
  'supervisor/action.c', 'supervisor/admission.c', 'supervisor/checker.c', 'supervisor/claims.c',
  'supervisor/clients.c', 'supervisor/command.c', 'supervisor/control.c', 'supervisor/handover.c',
  'supervisor/identity.c', 'supervisor/kill.c', 'supervisor/lifecycle.c', 'supervisor/limit.c', 'supervisor/loader.c',
  'supervisor/notify.c', 'supervisor/pause.c', 'supervisor/pidfd.c', 'supervisor/reload.c', 'supervisor/requests.c',
  'supervisor/respond.c', 'supervisor/roster.c', 'supervisor/sandbox.c', 'supervisor/state_file.c',
  'supervisor/status.c', 'supervisor/sweep.c', 'supervisor/tracing.c', 'supervisor/upgrade.c',
  'supervisor/worker_process.c',
)

sources = files(
  'base/glob.c', 'base/moment.c', 'base/priority.c', 'base/regex.c',
  'workload/selector.c', 'workload/spec.c', 'workload/workload.c',
  'ingest/batch.c', 'ingest/trace_file.c',
  'decode/event_type.c', 'decode/point.c', 'decode/session.c',
  'track/descriptors.c', 'track/event.c', 'track/exec.c', 'track/files.c', 'track/groups.c', 'track/listing.c',
  'track/process.c', 'track/sandbox.c', 'track/sockets.c', 'track/track.c',
  'fields/absent.c', 'fields/arguments.c', 'fields/container.c', 'fields/event.c', 'fields/field.c', 'fields/file.c',
  'fields/host_names.c', 'fields/privacy.c', 'fields/process.c',
  'language/bind.c', 'language/compile.c', 'language/definitions.c', 'language/evaluate.c', 'language/expand.c',
  'language/explain.c', 'language/index.c', 'language/load.c', 'language/operand.c', 'language/origin.c',
  'language/parse.c', 'language/reach.c', 'language/template.c', 'language/transformers.c',
  'profile/anomaly.c', 'profile/draft.c', 'profile/generalise.c', 'profile/profile.c',
  'detect/alert.c', 'detect/detector.c', 'detect/windows.c',
  'store/collector.c', 'store/database.c', 'store/export.c', 'store/history.c', 'store/job.c', 'store/lookup.c',
  'store/objects.c', 'store/queue.c', 'store/recorder.c', 'store/resume.c', 'store/retention.c', 'store/space.c',
  'store/store.c', 'store/writer.c',
  'pipeline/pipeline.c', 'pipeline/rulebook.c', 'pipeline/script.c',
  'deliver/bulk.c', 'deliver/client.c', 'deliver/delivery.c', 'deliver/formats.c', 'deliver/output.c',
  'deliver/sender.c', 'deliver/splunk.c', 'deliver/syslog.c', 'deliver/webhook.c',
  'query/backtest.c', 'query/filter.c', 'query/learn.c', 'query/lists.c', 'query/report.c', 'query/sql.c',
  'query/story.c', 'query/tree.c',
  'http/api.c', 'http/metrics.c', 'http/queries.c', 'http/server.c', 'http/slots.c',
  'worker/checker.c', 'worker/clock.c', 'worker/confine.c', 'worker/ledger.c', 'worker/outcomes.c',
  'worker/outputs.c', 'worker/printer.c', 'worker/reader.c', 'worker/resolver.c', 'worker/sandboxes.c',
  'worker/setup.c', 'worker/worker.c',
  'cli/doctor.c', 'cli/engines.c', 'cli/forensics.c', 'cli/operate.c', 'cli/outputs.c', 'cli/record.c',
  'cli/replay.c', 'cli/rules.c', 'cli/table.c',
)
