"""Read a user's file of states for one m, with the labels of its column if the config names one."""

from eprsteer.lab.read import ReadOptions, locate_states
from eprsteer.learn.classes import ALL_SETTINGS
from eprsteer.runtime.job import Job
from eprsteer.study.state_files import iterate_states, read_labels, read_qudit_states


def main(job: Job) -> None:
    (path, *imaginary), column = job.inputs["files"], job.settings["column"]
    options = ReadOptions(imaginary=next(iter(imaginary), None), **job.settings["options"])
    if (dimensions := tuple(job.settings["dimensions"])) != (2, 2):
        job.save("states", read_qudit_states(path, options, dimensions))
        return
    is_hierarchy = int(job.wildcards["m"]) == ALL_SETTINGS
    labels = (
        read_labels(path, options, column, is_hierarchy, job.settings["steerable_value"]) if column else None
    )
    job.save_chunks("states", iterate_states(path, options, labels), len(locate_states(path, options)[0]))
