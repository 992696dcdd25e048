# Copy this directory, and run in it: eprsteer run --cores 2 --configfile config.yaml
name: mine
m: [2]
rows_per_class: 200
datasets:
  - {name: noisy, function: "my_study.py:make_noisy_states", params: {least_visibility: 0.5}}
models:
  - svm
  - {name: nearest, estimator: "my_study.py:Nearest", params: {k: 3}}
features:
  - F2
  - {name: singular, function: "my_study.py:compute_singular_values"}
families:
  size: 50
  names:
    - werner
    - {name: dephased, function: "my_study.py:make_dephased_family"}
predictor:
  weights: shipped
  held_out: {states: 100}
  unseen: {ensembles: []}
