"""The kernels that run on an NVIDIA GPU. Importing a module of this package imports CuPy."""
