# gradsweep's settings. `gradsweep run --help` lists them, and any can be overridden: key=value.
defaults:
  - gradsweep_schema
  - data: default
  - encode: default
  - split: default
  - scale: default
  - train: default
  - _self_
  - sweep: null
  - override hydra/sweeper: gradsweep
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

model: auto # linear, logistic, poisson, gamma, tweedie, huber or quantile; auto is one of the first two
device: auto # cpu or gpu
precision: float64 # or float32
rank_by: cost # or any other metric, such as rmse or roc_auc
engine: local # or ray

tracking:
  experiment: gradsweep
  resume: true # reuse a run that is already logged

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${oc.env:GRADSWEEP_ROOT,.}/.gradsweep/multirun
  help:
    template: |
      usage: gradsweep run [-m] [key=value ...]

      Trains a run, or with -m a sweep: gradsweep run -m train.learning_rate=0.01,0.1

      Presets, as group=name:

      $APP_CONFIG_GROUPS
      Settings:

      $CONFIG
