// Turns a tile of logits into slopes, in place. Block (run, p) writes part p of that run's sums.

constexpr int AT_ONCE = OUTPUTS < 4 ? 4 : 1;  // rows that a thread loads before it waits for any

extern "C" __global__ __launch_bounds__(THREADS) void slopes(
    T* logits,              // (runs × OUTPUTS, rows), without the intercept
    const Label* labels,    // (rows,)
    const T* parameters,    // the family's
    const double* weights,  // (runs × OUTPUTS, features + has_intercept)
    int rows, int features, int has_intercept,
    double* costs,      // (parts, runs)
    double* intercepts  // (parts, runs × OUTPUTS)
) {
    const size_t run = blockIdx.x, part = blockIdx.y * gridDim.x + run;
    logits += run * OUTPUTS * rows;
    const int inputs = features + has_intercept;
    weights += run * OUTPUTS * inputs + features;

    double cost = 0, intercept[OUTPUTS] = {};
    const int stride = gridDim.y * AT_ONCE * THREADS;
    for (int first = blockIdx.y * AT_ONCE * THREADS + threadIdx.x; first < rows; first += stride) {
        T z[AT_ONCE][OUTPUTS];
        Cost of_these;
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            const int r = first + i * THREADS;
            const Label label = r < rows ? labels[r] : Label{};
#pragma unroll CLASSES_UNROLLED
            for (int c = 0; c < OUTPUTS; c++)
                z[i][c] = (r < rows ? logits[(size_t)c * rows + r] : 0) + T(has_intercept ? weights[c * inputs] : 0);
            to_slopes(z[i], label, parameters, of_these);
        }
#pragma unroll CLASSES_UNROLLED
        for (int c = 0; c < OUTPUTS; c++) {
            T sum = 0;
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                if (first + i * THREADS < rows) logits[(size_t)c * rows + first + i * THREADS] = z[i][c];
                sum += z[i][c];
            }
            intercept[c] += sum;
        }
        cost += of_these.value();
    }

    cost = block_sum(cost);
    if (threadIdx.x == 0) costs[part] = cost;
#pragma unroll CLASSES_UNROLLED
    for (int c = 0; c < OUTPUTS; c++) {
        const double sum = block_sum(intercept[c]);
        if (threadIdx.x == 0) intercepts[part * OUTPUTS + c] = sum;
    }
}
