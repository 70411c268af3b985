"""Gradient descent on many settings at once. It knows arrays only.

Run k minimises  J(w) = mean loss(x·w + b, y) + ½·l2[k]·‖w‖².

A batch of weights has shape (runs, parameters). One run's parameters are (outputs, inputs) flattened:
outputs is 1, or the number of classes for softmax, and inputs is the intercept (if any), then the features.
"""
