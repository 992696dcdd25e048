# snakemake --profile profiles/slurm; docs/cluster.md explains the account, the partition and GPUs.
executor: slurm
jobs: 100
latency-wait: 60
# Each retry asks for more memory and time.
retries: 2

# Jobs of a few seconds share a submission, of at most this many cores: further jobs in it wait their turn.
cores: 4
groups:
  read_ren: read_ren
  join_generated: join_generated
  cross_check_labels: cross_checks
  build_features: features
  evaluate_model: scores
  tabulate_paper: summaries
  judge_claims: summaries
  plot_scores: summaries
  plot_boundaries: summaries
  find_examples: summaries
  plot_examples: summaries
  tabulate_audit: audit
  plot_audit: audit
group-components:
  read_ren: 4
  join_generated: 4
  cross_checks: 4
  features: 4
  scores: 8
  summaries: 4
