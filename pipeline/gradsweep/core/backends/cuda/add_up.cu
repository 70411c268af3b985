// Adds the parts that blocks have written into each run's cost and gradient. LANES threads share each number.

template <typename Part>
__device__ double some_parts(const Part* first, int parts, size_t stride) {
    double sum = 0;
#pragma unroll 4
    for (int p = threadIdx.x % LANES; p < parts; p += LANES) sum += first[p * stride];
    return sum;
}

extern "C" __global__ void add_up(
    const double* costs,       // (parts, runs)
    const double* intercepts,  // (parts, runs × outputs)
    const T* gradients,        // (gradient_parts, runs × outputs, features)
    int parts, int gradient_parts, int runs, int outputs, int features, int has_intercept,
    int accumulate,   // add to what the results hold
    double* cost,     // (runs,)
    double* gradient  // (runs × outputs, features + has_intercept)
) {
    const size_t i = ((size_t)blockIdx.x * blockDim.x + threadIdx.x) / LANES, rows = (size_t)runs * outputs;
    const size_t size = rows * (features + has_intercept), row = i / (features + has_intercept);
    const int feature = i % (features + has_intercept);

    double sum = 0;
    if (i < size && feature == features) sum = some_parts(intercepts + row, parts, rows);
    else if (i < size) sum = some_parts(gradients + row * features + feature, gradient_parts, rows * features);
    else if (i < size + runs) sum = some_parts(costs + (i - size), parts, runs);
    sum = lane_sum<LANES>(sum);

    double* result = i < size ? gradient + i : cost + (i - size);
    if (i < size + runs && threadIdx.x % LANES == 0) *result = accumulate ? *result + sum : sum;
}
