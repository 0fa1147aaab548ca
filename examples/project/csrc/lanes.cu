__device__ float from_left(float mine) {
  return __shfl_up_sync(0xffffffff, mine, 1);
}
