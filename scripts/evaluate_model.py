"""Score one classifier, and keep its predictions for the test rows and the families."""

from eprsteer.learn.evaluation import evaluate_model
from eprsteer.runtime.job import Job


def main(job: Job) -> None:
    families = job.load("families") if job.inputs.get("families") else None
    with job.open("features") as features:
        m = int(job.wildcards["m"])
        job.save("scores", evaluate_model(job.references, job.load("model"), features, families, m))
