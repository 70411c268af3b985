# Three classes. The table comes with scikit-learn.
defaults: [default]

path: sklearn:wine
target: target
