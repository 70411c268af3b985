# @package _global_
# Plain gradient descent with no early stop, over rates and step counts.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train: textbook
      train.learning_rate: 0.001,0.01,0.1,0.5,2
      train.iterations: 10,100,1000
