#!/usr/bin/env bash
# Test the lean install of the last commit. Then install all of it into a clean environment, first as a wheel and then
# from its git URL, and run the test study with each in a directory whose name has a space and an accent. The second
# study runs with --sdm conda. `uv` and `conda` must be on the PATH. Takes about ten minutes.
set -euo pipefail

repo="$(realpath "$(dirname "$0")/..")"
work="$(mktemp -d)"
echo "Working in $work"
cd "$work"
unset PYTHONPATH

create_environment() { uv venv --quiet --seed --python "$(cat "$repo/.python-version")" "$1"; }

git clone --quiet "$repo" clone
create_environment lean
(
    source lean/bin/activate
    cd clone
    eval "$(grep -o '^pip install -r envs/lean.txt[^#]*' README.md)" >/dev/null
    eprsteer check resources/examples/counts.csv --out ../lean.nc --figure ../lean.png | grep "Alice to Bob: steerable"
    eprsteer verify ../lean.nc
    eprsteer test resources/examples/experiment.csv | grep "Alice to Bob: steerable"
    eprsteer predict resources/examples/werner.csv | grep "below 1"
    { eprsteer run 2>&1 || true; } | grep "lean install"
)

create_environment "clean env"
pip() { "$work/clean env/bin/python" -m pip --quiet "$@"; }
eprsteer() { "$work/clean env/bin/eprsteer" "$@"; }
study() { eprsteer run --configfile tests/config.yaml --cores "${CORES:-2}" "$@"; }

pip wheel --no-deps --wheel-dir dist ./clone
pip install --constraint clone/envs/requirements.txt dist/*.whl
du -sh lean "clean env"
mkdir "étude wheel" "étude git"
cd "$work/étude wheel"
study
eprsteer trace results/test/figures/generated/figure1.png | tail -1
grep -q 'Download figure1.pdf' results/test/report.html
study --report snakemake.html

pip uninstall --yes eprsteer
pip install --no-deps "git+file://$work/clone"
study 2>&1 | grep "Nothing to be done"

cd "$work/étude git"
study --sdm conda --conda-prefix "$work/conda" # conda refuses a path with a space
expected="$("$work"/conda/*/bin/python -c 'import platform; print(platform.python_version())')"
grep "\"python\": \"$expected\"" results/test/.provenance/accuracy.csv.json

echo "Passed."
