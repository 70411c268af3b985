# @package _global_
# Every start leads to the same optimum.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      train.init: zeros,normal,uniform,-100,100
