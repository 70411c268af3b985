defaults: [default]

test_size: 0
validation_size: 0
