"""A user's own files in the layout of Ren and Chen's data set."""

import hashlib
import json
import re
import shutil

import numpy as np
import pandas as pd

import eprsteer


def test_own_files_are_not_credited_to_ren_and_chen(finished):
    dataset = eprsteer.load(finished.results / "states/ren/m2.nc")
    assert json.loads(dataset.provenance)["settings"]["published"] is False
    assert {dataset.source, *pd.read_csv(finished.results / "tables/audit.csv")["source"]} == {
        "your own files in ren_source"
    }
    page = (finished.results / "report.html").read_text(encoding="utf-8")
    audit = page[page.index('<h2 id="audit">') : page.index('<h2 id="others">')]
    assert "your own files" in audit and "Ren and Chen" not in audit and "published negative" not in audit


def test_only_the_published_files_at_full_size_test_the_claims(fresh):
    def is_papers_data(row_count):
        target, config = (
            "results/test/tables/ren/claims.csv",
            ["datasets=[ren]", f"rows_per_class={row_count}"],
        )
        output = fresh.run(target, "--dry-run", "--printshellcmds", "--config", *config)
        return json.loads(re.search(r'"papers_data": (\w+)', output)[1])

    assert not is_papers_data(5000)
    shutil.copy(fresh.root / "resources/examples/ren/SHA256SUMS", fresh.root / "resources/ren.sha256")
    assert is_papers_data(5000) and not is_papers_data(1000)


def test_the_opposite_sign_convention_stops_the_study_before_training(study):
    directory, lines = study.root / "resources/examples/ren", []
    for path in directory.glob("F1/*.txt"):
        np.savetxt(path, np.loadtxt(path) * [-1, *[1] * 15])
        lines.append(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  F1/{path.name}\n")
    (directory / "SHA256SUMS").write_text("".join(lines))
    output = study.run("results/test/models/ren/svm-F1-m2-seed0.nc", ok=False)
    assert "opposite sign convention; expected −1 for steerable" in output
    assert "Traceback" not in output and not (study.results / "states/ren/m2.nc").exists()
