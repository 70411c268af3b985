// The cost and gradient of a batch, with each row read once and no logit leaving the chip.
//
// A block keeps HELD rows of the weight matrix, and their gradient, in registers, and strides over tiles of ROWS
// table rows. For each tile it takes the product, turns the logits into slopes in shared memory, and takes the
// product back, while the next tile arrives. Each group of SPLIT warps has 16 of the weight rows: its warps divide
// the tile's rows for the first product, and the features for the second.
//
// Python defines GROUPS, SPLIT, ROWS, RESIDENT (blocks on a multiprocessor), WIDTH (the features, padded) and COPY
// (numbers in one aligned copy).

constexpr int WARPS = GROUPS * SPLIT, HELD = 16 * GROUPS, RUNS = HELD / OUTPUTS;
constexpr int V = 16 / sizeof(T);  // numbers in the widest load

// The threads that share a run's loss: a power of two, within a warp.
__host__ __device__ constexpr int lanes_within(int most) { return most < 2 ? 1 : 2 * lanes_within(most / 2); }
constexpr int LANES = lanes_within(32 * WARPS / RUNS < ROWS ? 32 * WARPS / RUNS : ROWS);
static_assert(ROWS <= 32);

struct alignas(16) Vector {
    T at[V];
};

// With this padding, and the order of rows below, no two lanes of a load want the same bank.
struct alignas(32) Row {
    Vector x[WIDTH / V];
    Label label;
};

struct Shared {
    Row tiles[2][ROWS];
    T z[HELD][ROWS + 4];
};

// Which of eight rows stands at a place in a product.
__device__ int row_at(int place) { return place % 2 ? 4 + (place / 2 ^ 2) : place / 2; }

// Past the table's end, its last row is repeated. Its share is then taken as 0.
__device__ void fetch(Row* tile, const T* x, const Label* labels, int features, int left) {
#pragma unroll 1  // or the compiler keeps every address in a register
    for (int r = threadIdx.x / 32; r < ROWS; r += WARPS) {
        const T* from = x + min(r, left - 1) * features;
#pragma unroll
        for (int first = 0; first < WIDTH; first += 32 * COPY) {
            const int j = first + threadIdx.x % 32 * COPY;
            if (j < features) start_copy<COPY * sizeof(T)>((T*)tile[r].x + j, from + j);
        }
    }
    const int r = threadIdx.x;
    constexpr int PIECE = sizeof(Label) < 16 ? sizeof(Label) : 16;
#pragma unroll
    for (int byte = 0; byte < sizeof(Label); byte += PIECE)
        if (r < ROWS) start_copy<PIECE>((char*)&tile[r].label + byte, (const char*)(labels + min(r, left - 1)) + byte);
}

// Block (i, p) writes part p of the sums, for the runs from i · RUNS on.
extern "C" __global__ __launch_bounds__(32 * WARPS, RESIDENT) void one_pass(
    const T* x,             // (rows, features)
    const Label* labels,    // (rows,)
    const T* parameters,    // the family's
    const double* weights,  // (runs × OUTPUTS, features + has_intercept)
    int rows, int features, int has_intercept, int runs,
    double* costs,       // (parts, runs)
    double* intercepts,  // (parts, runs × OUTPUTS)
    T* gradients         // (parts, runs × OUTPUTS, features)
) {
    extern __shared__ Shared memory[];
    Shared& shared = memory[0];
    const int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, q = threadIdx.x % 4, half = warp % SPLIT;
    const int mine = warp / SPLIT * 16 + g;  // this lane has that weight row of the block's, and the one 8 further
    const int first_run = blockIdx.x * RUNS, in_use = min(RUNS, runs - first_run) * OUTPUTS;
    const int even = row_at(2 * q), odd = row_at(2 * q + 1);

    T w[WIDTH / 8][4], bias[2];
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const bool used = mine + 8 * i < in_use;
        const double* from = weights + (size_t)(first_run * OUTPUTS + mine + 8 * i) * (features + has_intercept);
        bias[i] = used && has_intercept ? from[features] : 0;
#pragma unroll
        for (int k = 0; k < WIDTH / 4; k++) {
            const int j = (k / V * 4 + q) * V + k % V;
            w[k / 2][k % 2 * 2 + i] = used && j < features ? from[j] : 0;
        }
    }
    for (int i = threadIdx.x; i < sizeof(Shared) / sizeof(T); i += blockDim.x) ((T*)memory)[i] = 0;
    __syncthreads();

    T gradient[WIDTH / SPLIT / 8][4] = {};
    double intercept[2] = {}, cost = 0;
    const int stride = gridDim.y * ROWS;
    auto start_fetching = [&](int buffer, int first) {
        if (first >= rows) return;
        fetch(shared.tiles[buffer], x + (size_t)first * features, labels + first, features, rows - first);
    };
    start_fetching(0, blockIdx.y * ROWS);
    for (int first = blockIdx.y * ROWS, buffer = 0; first < rows; first += stride, buffer ^= 1) {
        const Row* tile = shared.tiles[buffer];
        finish_copies();
        __syncthreads();
        start_fetching(buffer ^ 1, first + stride);

        constexpr int EIGHTS = ROWS / SPLIT / 8;
        T z[EIGHTS][4];
#pragma unroll
        for (int n = 0; n < EIGHTS; n++) z[n][0] = z[n][1] = bias[0], z[n][2] = z[n][3] = bias[1];
#pragma unroll
        for (int k = 0; k < WIDTH / V / 4; k++)
#pragma unroll
            for (int n = 0; n < EIGHTS; n++) {
                const Vector b = tile[(half * EIGHTS + n) * 8 + row_at(g)].x[4 * k + q];
#pragma unroll
                for (int i = 0; i < V / 2; i++) multiply_add(z[n], w[k * V / 2 + i], {b.at[2 * i], b.at[2 * i + 1]});
            }
#pragma unroll
        for (int n = 0; n < EIGHTS; n++)
#pragma unroll
            for (int i = 0; i < 4; i++)
                shared.z[mine + i / 2 * 8][(half * EIGHTS + n) * 8 + (i % 2 ? odd : even)] = z[n][i];
        __syncthreads();

        if (const int run = threadIdx.x / LANES; run < RUNS) {
            Cost of_tile;
            T logits[ROWS / LANES][OUTPUTS];
#pragma unroll
            for (int i = 0; i < ROWS / LANES; i++) {
                const int r = i * LANES + threadIdx.x % LANES;
                Label label = tile[r].label;
                label.share = first + r < rows ? label.share : 0;
#pragma unroll
                for (int c = 0; c < OUTPUTS; c++) logits[i][c] = shared.z[run * OUTPUTS + c][r];
                to_slopes(logits[i], label, parameters, of_tile);
            }
#pragma unroll
            for (int i = 0; i < ROWS / LANES; i++)
#pragma unroll
                for (int c = 0; c < OUTPUTS; c++)
                    shared.z[run * OUTPUTS + c][i * LANES + threadIdx.x % LANES] = logits[i][c];
            cost += of_tile.value();
        }
        __syncthreads();

        T sums[2] = {};
#pragma unroll
        for (int r = 0; r < ROWS; r += 8) {
            const T *low = shared.z[mine] + r, *high = shared.z[mine + 8] + r;
            const T slopes[4] = {low[even], high[even], low[odd], high[odd]};
            sums[0] += slopes[0] + slopes[2], sums[1] += slopes[1] + slopes[3];
#pragma unroll
            for (int n = 0; n < WIDTH / SPLIT / V / 8; n++) {
                const int j = half * WIDTH / SPLIT / V + 8 * n + g;
                const Vector upper = tile[r + even].x[j], lower = tile[r + odd].x[j];
#pragma unroll
                for (int i = 0; i < V; i++) multiply_add(gradient[n * V + i], slopes, {upper.at[i], lower.at[i]});
            }
        }
        intercept[0] += sums[0], intercept[1] += sums[1];
    }

    cost = lane_sum<LANES>(cost);
    const int run = threadIdx.x / LANES;
    if (threadIdx.x % LANES == 0 && run * OUTPUTS < in_use) costs[blockIdx.y * runs + first_run + run] = cost;
#pragma unroll
    for (int i = 0; i < 2; i++) {
        const double sum = lane_sum<4>(intercept[i]);
        if (mine + 8 * i >= in_use) continue;
        const size_t to = (size_t)(blockIdx.y * runs + first_run) * OUTPUTS + mine + 8 * i;
        if (q == 0 && half == 0) intercepts[to] = sum;
#pragma unroll
        for (int n = 0; n < WIDTH / SPLIT / 8; n++)
#pragma unroll
            for (int c = 0; c < 2; c++) {
                const int j = half * WIDTH / SPLIT + (n / V * 8 + 2 * q + c) * V + n % V;
                if (j < features) gradients[to * features + j] = gradient[n][2 * i + c];
            }
    }
}
