"""Read the two files of the data set `ren` for one m."""

from eprsteer.learn.folds import split_dataset
from eprsteer.learn.references import load_reference
from eprsteer.runtime.job import Job
from eprsteer.study.ren import describe_source, validate_checksum


def main(job: Job) -> None:
    m, files = int(job.wildcards["m"]), job.inputs["rows"]
    for path in files:
        validate_checksum(path, job.inputs["checksums"])
    labeled = load_reference(job.references["dataset"])(m, files)
    dataset = split_dataset(labeled, job.settings["per_class"])
    if not job.settings["published"]:
        # Loaded by name to keep the solver out of this job's digest: validation cannot change the output.
        validate_labels = load_reference("eprsteer.learn.label_validation:validate_labels")
        source, convention = " and ".join(map(str, files)), "−1 for steerable and +1 for none found"
        validate_labels(labeled, m, source, convention)
    job.save("states", dataset.assign_attrs(source=describe_source(job.settings["published"])))
