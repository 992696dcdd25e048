"""What `make run` prints."""


def run_with_logger(study, *arguments, ok=True):
    return study.run(*arguments, "--logger", "eprsteer", ok=ok)


def test_a_run_shows_its_progress_and_ends_with_its_findings(study):
    (study.results / "report.html").unlink()
    output = run_with_logger(study)
    assert len(output.splitlines()) < 20 and "3 of 3 jobs done" in output
    summary = (study.results / "summary.txt").read_text(encoding="utf-8")
    assert output.endswith(f"{summary}\nReport: {study.results / 'report.html'}\n")
    assert "rule write_report:" in (study.results / "logs/run.log").read_text(encoding="utf-8")


def test_the_summary_is_shown_when_it_is_up_to_date_and_not_after_other_targets(study):
    assert run_with_logger(study).endswith(f"Report: {study.results / 'report.html'}\n")
    assert "Report:" not in run_with_logger(study, "tabulate_audit", "--config", "seed=1")


def test_a_failed_job_is_shown_once_without_the_rest(study):
    (study.results / "report.html").unlink()
    study.append("results/test/tables/predictor.csv", "\n")
    output = run_with_logger(study, "--allowed-rules", "write_report", "all", ok=False)
    assert output.count("predictor.csv was changed or damaged") == 1
    assert len(output.splitlines()) < 10 and "logs/run.log" in output and "Report:" not in output


def test_what_starts_no_study_is_shown_in_full(fresh):
    assert "modles = " in run_with_logger(fresh, "--config", "modles=[svm]", ok=False)
    assert "rule train_model:" in run_with_logger(fresh, "--dry-run")
    assert not (fresh.root / "results").exists()
