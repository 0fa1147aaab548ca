"""C, C++ and CUDA sources: what each compiler sees of them, on NVIDIA and on ROCm."""
