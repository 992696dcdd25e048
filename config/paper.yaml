# The paper's study, on Ren and Chen's data set at full size: make paper
name: paper
datasets: [ren]
models: [svm, mlp, dp, cnn]
features: [F1, F2]
m: [2, 3, 4, 5, 6, 7, 8]
rows_per_class: 5000
cnn: {channels: [96, 48, 32]}

controls:
  # Do wrong labels cause the drop at m = 8?
  - {datasets: [ren_audited], models: [svm, mlp, dp, cnn], features: [F1, F2], m: [2, 8]}
  # Does the gauge of F2 matter?
  - {datasets: [ren], models: [mlp, dp], features: [F2_scrambled], m: [2, 8]}
  # Does the matrix structure matter?
  - {datasets: [ren], models: [cnn], features: [F1_shuffled, F2_shuffled], m: [2, 8]}
  # T-diagonal and AVN states are far from the training rows, so the seed matters there.
  - {datasets: [ren], models: [mlp, dp, cnn], features: [F1, F2], m: [2], seeds: 4}
  - {datasets: [ren], models: [cnn], features: [F1_shuffled, F2_shuffled], m: [2], seeds: 4}

ladders: 18

predictor:
  weights: shipped
  held_out: {states: 20000}
  unseen: {states: 2000}
