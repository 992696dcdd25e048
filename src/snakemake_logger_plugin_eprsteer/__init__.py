"""`snakemake --logger eprsteer`: translates Snakemake's log events for eprsteer's progress display.

Snakemake finds a plugin by the name of its top-level package, and imports it at every start.
"""

from logging import LogRecord
from typing import Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = has_filter = has_formatter = needs_rulegraph = False

    def __post_init__(self) -> None:
        from eprsteer.runtime.display import ProgressDisplay

        self._display = ProgressDisplay()

    def emit(self, record: LogRecord) -> None:
        display, fields = self._display, dict[str, Any](vars(record))
        display.write_message(self.format(record))
        if self.common_settings.dryrun:
            return
        # These two fields come from rules/config.smk.
        display.study_directory = fields.get("study_directory", display.study_directory)
        display.updates_summary |= "updates_summary" in fields
        match fields.get("event"):
            case LogEvent.WORKFLOW_STARTED:
                display.is_execution = True
            case LogEvent.RUN_INFO:
                display.updates_summary &= "all" in fields["stats"]  # --until can omit it
                display.start(fields["stats"]["total"])
            case LogEvent.JOB_INFO:
                display.show_rule(fields["rule_name"])
            case LogEvent.PROGRESS:
                display.show_progress(fields["done"], fields["total"])
            case LogEvent.JOB_ERROR:
                display.failed_logs += fields["log"]
            case LogEvent.GROUP_ERROR:
                display.failed_logs += [path for job in fields["job_error_info"] for path in job["log"]]
            case LogEvent.ERROR:
                display.has_failed = True

    def close(self) -> None:
        if display := vars(self).pop("_display", None):  # `logging` closes each handler again at exit
            display.finish()
        super().close()
