from deepspeed.accelerator import get_accelerator


def f(x, n: int):
    get_accelerator().reset_peak_memory_stats()
