stages:
  # Composes conf/ into params.yaml, and writes a fingerprint of each stage's code.
  configure:
    cmd: gradsweep stage configure
    deps: [conf, pipeline/gradsweep]
    outs:
      - params.yaml: { cache: false, persist: true }
      - conf.lock: { cache: false, persist: true }
      - data/stages/code: { cache: false }
  load:
    cmd: gradsweep stage load
    deps: [data/stages/code/load, data/raw]
    params: [data.path, data.separator, data.encoding, data.header, data.sheet, data.skip_lines]
    outs: [data/stages/load]
  encode:
    cmd: gradsweep stage encode
    deps: [data/stages/code/encode, data/stages/load]
    params: [data, model]
    outs: [data/stages/encode]
  split:
    cmd: gradsweep stage split
    deps: [data/stages/code/split, data/stages/encode]
    params: [split]
    outs: [data/stages/split]
  scale:
    cmd: gradsweep stage scale
    deps: [data/stages/code/scale, data/stages/encode, data/stages/split]
    params: [encode, scale, train.intercept]
    outs: [data/stages/scale]
  train:
    cmd: gradsweep stage train
    deps: [data/stages/code/train, data/stages/scale]
    params: [train, device, precision]
    outs: [data/stages/train]
  evaluate:
    cmd: gradsweep stage evaluate
    deps: [data/stages/code/evaluate, data/stages/scale, data/stages/train]
    params: [data, model, split, encode, scale, train, device, precision, rank_by, engine, tracking]
    outs:
      - models/model.json
      - plots/images
      - plots/cost.json: { cache: false }
      - data/stages/logged.txt: { cache: false } # git ignores it, so a fresh clone logs its run
    metrics:
      - metrics.json: { cache: false }

plots:
  - plots/cost.json: { x: step, y: cost, title: Cost by step }
  - plots/images
