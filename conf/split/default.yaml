test_size: 0.2
validation_size: 0.1 # of the remaining rows
seed: 87
stratify: true # for classes
time: null # a column: hold out the latest rows
group: null # a column: keep each group on one side
folds: 0 # cross-validate, in place of validation rows
