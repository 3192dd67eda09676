"""CUDA cases: the toolkit, the GPU, and programs under compute-sanitizer."""
