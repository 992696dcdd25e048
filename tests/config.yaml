# The smallest study that uses every rule but `download_ren` and those for a user's own study. Its numbers mean nothing.
name: test
datasets: [generated]
m: [2, 3]
features: [F2]
rows_per_class: 50
ren_source: resources/examples/ren
controls:
  - {datasets: [ren], models: [svm], features: [F1], m: [2]}
cross_check: {rows: 2}
families: {size: 50}
training: {epochs: 40, batch_size: 32}
predictor:
  net: {epochs: 20, hidden: [16]}
  train: {ensembles: [ginibre], states: 50}
  held_out: {states: 20}
  unseen: {ensembles: []}
ladders: 2
catalogue: {ensembles: [bures], states: 10, m: [2, 3], prove_settings: 2}
check: {files: [resources/examples/one_way.txt]}
plans: [{path: resources/examples/counts.csv, efficiency: 0.7, settings: 2}]
tests: [resources/examples/experiment.csv]
singlet: {bounds: {3: 0.577}, jobs: 2}
