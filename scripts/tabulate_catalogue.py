"""Count the catalogue's labels for each ensemble and m."""

import pandas as pd

from eprsteer.runtime.job import Job, read_wildcards


def main(job: Job) -> None:
    counts = []
    for chunk in job.load_each("chunks"):
        label = chunk["label"]
        flags = zip(label.attrs["flag_meanings"].split(), label.attrs["flag_values"], strict=True)
        table = pd.DataFrame({name: (label == value).sum("state").to_series() for name, value in flags})
        counts.append(table.assign(ensemble=read_wildcards(chunk)["ensemble"]))
    job.save_table("table", pd.concat(counts).groupby(["ensemble", "m"]).sum().reset_index())
