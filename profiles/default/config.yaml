# Snakemake applies this to every run, on top of any --profile.
rerun-incomplete: true
show-failed-logs: true
# Compare inputs by content, however large, so that a touch re-runs nothing.
max-checksum-file-size: 100GB
scheduler: greedy
report-stylesheet: report.css
