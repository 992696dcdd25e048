# The full-size training of the shipped predictor: make predictor
name: predictor
predictor:
  train: {states: 25000}
  net: {epochs: 600, batch_size: 512}
