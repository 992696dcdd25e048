# The default study: our own states, no network. config/README.md lists every setting.
name: default
datasets: [generated]
models: [svm, mlp, dp, cnn]
features: [F1, F2]
m: [2, 3, 4, 5, 6, 7, 8]
