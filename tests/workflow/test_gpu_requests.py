"""The GPU flags that the SLURM plugin would pass to sbatch, for each submission of a dry run."""

import json
import re
import sys

import pytest

DRY_RUN = """
import json
from snakemake.cli import main
from snakemake.executors.dryrun import Executor
from snakemake_executor_plugin_slurm.utils import set_gres_string

run_job = Executor.run_job

def print_request(executor, job):
    if job.output:  # the rule `all` runs no command, and is never submitted
        print("REQUEST", json.dumps([str(job.output[0]), job.is_group(), set_gres_string(job)]))
    run_job(executor, job)

Executor.run_job = print_request
main()
"""
TORCH_OUTPUTS = {"mlp", "dp", "cnn", "weights"}
PER_RULE = ["--set-resources", "train_model:gpu_model=a100", "train_predictor:gpu_model=a100"]
FOR_ALL_RULES = ["--default-resources", "gpu_model=a100", "gpu=1"]
NO_GPU = ["--config", "gpu=false"]


@pytest.mark.parametrize(
    ("arguments", "expected_flag"),
    [
        ([], " --gpus=1"),
        (FOR_ALL_RULES, " --gpus=a100:1"),
        (PER_RULE, " --gpus=a100:1"),
        ([*FOR_ALL_RULES, "gres=gpu:1", *PER_RULE, "train_model:gpu=2", *NO_GPU], None),
    ],
)
def test_only_torch_jobs_request_a_gpu(fresh, arguments, expected_flag):
    flags = ["--configfile", "tests/config.yaml", "--profile", "profiles/slurm", "--dry-run"]
    output = fresh.call(sys.executable, "-c", DRY_RUN, *flags, *arguments)
    requests = [json.loads(line) for line in re.findall(r"^REQUEST (.*)", output, flags=re.MULTILINE)]
    assert len(requests) > 30 and any(is_group for _, is_group, _ in requests)
    actual = {(re.split(r"[-.]", path.split("/")[-1])[0], flag) for path, _, flag in requests}
    assert {"svm"} | TORCH_OUTPUTS <= {name for name, _ in actual}
    expected = {(name, expected_flag) for name in TORCH_OUTPUTS if expected_flag}
    assert {(name, flag) for name, flag in actual if flag} == expected
