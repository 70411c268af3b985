// Sums across threads. Each adds in a fixed order, so it is repeatable.

// Over each aligned group of COUNT lanes. Every lane gets its group's sum.
template <int COUNT = 32>
__device__ double lane_sum(double value) {
    for (int distance = COUNT / 2; distance; distance /= 2) value += __shfl_xor_sync(~0u, value, distance);
    return value;
}

// Over a block of whole warps. Every thread gets the sum.
__device__ double block_sum(double value) {
    __shared__ double of_warps[32];
    value = lane_sum(value);
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    return lane_sum(threadIdx.x % 32 < blockDim.x / 32 ? of_warps[threadIdx.x % 32] : 0);
}
