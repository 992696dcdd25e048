"""The terminal output of `make run`: one progress bar, then the study's summary or the cause of its failure.

Snakemake's messages go to the study's logs/run.log. A command that runs no study, such as a dry run or one with an
invalid config, prints them instead.
"""

import sys
from pathlib import Path
from typing import TextIO

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_TAIL_LINE_COUNT = 15


class ProgressDisplay:
    def __init__(self) -> None:
        self.study_directory: Path | None = None
        self.updates_summary = False  # a run with other targets may leave summary.txt outdated
        self.is_execution = self.has_failed = False
        self.failed_logs: list[str] = []
        self._messages: list[str] = []  # buffered until the log is open
        self._log: TextIO | None = None
        columns = (
            BarColumn(),
            MofNCompleteColumn(),
            "jobs",
            TimeElapsedColumn(),
            TextColumn("{task.description}"),
        )
        self._bar = Progress(*columns, disable=not sys.stdout.isatty(), refresh_per_second=2)
        self._task = self._bar.add_task("")

    def write_message(self, message: str) -> None:
        if message:
            (self._log.write if self._log else self._messages.append)(f"{message}\n")

    def start(self, job_count: int) -> None:
        """Open the log, and show the bar if there are jobs to run."""
        if self.study_directory and not self._log:
            path = self.study_directory / "logs" / "run.log"
            path.parent.mkdir(parents=True, exist_ok=True)
            print(f"Study {self.study_directory.name}; the log is {path}", flush=True)
            self._log = path.open("w", encoding="utf-8", buffering=1)
            self._log.writelines(self._messages)
            self._bar.update(self._task, total=job_count)
            if job_count:
                self._bar.start()

    def show_rule(self, name: str) -> None:
        self._bar.update(self._task, description=name)

    def show_progress(self, done: int, total: int) -> None:
        """Advance the bar or, without a terminal, print a line for every tenth of the jobs."""
        if self._bar.disable and 10 * done // total > 10 * self._bar.tasks[0].completed // total:
            print(f"{done} of {total} jobs done", flush=True)
        self._bar.update(self._task, completed=done, total=total)

    def finish(self) -> None:
        """Print the summary, the logs of the failed jobs, or the messages of a command that ran no study."""
        if self.is_execution and not self.has_failed:
            self.start(0)
        if not (self.study_directory and self._log):
            print(*self._messages, sep="", end="")
            return
        self._bar.live.stop()
        self._log.close()
        summary = self.study_directory / "summary.txt"
        if self.has_failed:
            print(self._describe_failure(Path(self._log.name)))
        elif self.updates_summary and summary.exists():
            print(f"\n{summary.read_text(encoding='utf-8')}\nReport: {summary.with_name('report.html')}")

    def _describe_failure(self, run_log: Path) -> str:
        paths = filter(Path.is_file, map(Path, dict.fromkeys(self.failed_logs)))
        texts = {path: path.read_text(encoding="utf-8", errors="replace").rstrip() for path in paths}
        lines = [f"Logfile {path}:\n{text}" for path, text in texts.items() if text]
        lines = lines or run_log.read_text(encoding="utf-8").splitlines()[-_TAIL_LINE_COUNT:]
        return "\n".join([*lines, f"The study did not finish: see {run_log}"])
