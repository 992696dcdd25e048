"""Write Appendix C."""

import pandas as pd

from eprsteer.runtime.job import Job, read_wildcards
from eprsteer.study.axial import select_axial_predictions
from eprsteer.study.examples import find_example


def main(job: Job) -> None:
    families, rays, examples = job.load("families"), job.load("rays")["g"], []
    for scores in job.load_each("scores"):
        s, t, steerable = select_axial_predictions(families, scores)
        examples.append(find_example(int(read_wildcards(scores)["m"]), s[steerable], t[steerable], rays))
    job.save_table("table", pd.concat(examples), decimals=6)
