"""Join the parts of a cover, and check the whole."""

import pandas as pd

from eprsteer.errors import ContradictionError
from eprsteer.lab.verify import verify
from eprsteer.runtime.job import Job
from eprsteer.study.singlet import join_singlet_bound


def main(job: Job) -> None:
    m, bound = int(job.wildcards["m"]), job.settings["bound"]
    result = join_singlet_bound(m, bound, list(job.load_each("parts")))
    if not verify(result).all():
        raise ContradictionError("the joined cover does not prove what its parts did")
    job.save("result", result)
    row = {"m": m, "proved": bound, "reached": result["visibility"].item(), "cells": result.sizes["cover"]}
    job.save_table("table", pd.DataFrame([row]), decimals=6)
