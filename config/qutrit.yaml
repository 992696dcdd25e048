# The study on two qutrits: eprsteer run --cores 2 --configfile config/qutrit.yaml
name: qutrit
dimensions: [3, 3]
models: [svm, mlp]
features: [F1, F2, F2_spectra]
m: [2, 3]
rows_per_class: 1000
generated: {ensemble: mixture, labels: best, chunk_size: 250}
families: {names: [isotropic, werner], size: 1000}
