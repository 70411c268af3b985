// One row's loss and slope, for both ways of passing over the rows. Nothing here branches, so that a thread can
// work on several rows at once: CUDA's own exp and division do, which makes them several times slower here.
//
// Python defines T, OUTPUTS, EQUAL_SHARES, HAS_OFFSET, EXP2_TERMS, and from the family its FORMULA and PARAMETERS.

constexpr int CLASSES_UNROLLED = OUTPUTS <= 32 ? OUTPUTS : 1;  // more would not fit in registers

struct alignas(2 * sizeof(T) * (1 + HAS_OFFSET)) Label {
    T y;      // the target, or the code of the row's class
    T share;  // the row's weight in the mean
#if HAS_OFFSET
    T offset;
#else
    static constexpr T offset = 0;
#endif
};

// 2^n from its bits, times a polynomial for 2^f with |f| ≤ ½. It is flat beyond ±700.
__device__ double exponential(double x) {
    constexpr double terms[] = {EXP2_TERMS}, rounder = 0x1.8p52;
    const double power = (x < -700 ? -700 : x > 700 ? 700 : x) * 1.4426950408889634, rounded = power + rounder;
    const double fraction = power - (rounded - rounder);
    double value = terms[0];
#pragma unroll
    for (int i = 1; i < sizeof(terms) / sizeof(double); i++) value = value * fraction + terms[i];
    return value * __hiloint2double((__double2loint(rounded) + 1023) << 20, 0);
}

__device__ float exponential(float x) { return __expf(x > 85 ? 85 : x); }

// For b of ordinary size: a 20-bit guess at 1/b, and one step of third order.
__device__ double divide(double a, double b) {
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(b));
    const double error = 1 - b * guess;
    return a * (guess + guess * (error + error * error));
}

__device__ float divide(float a, float b) { return __fdividef(a, b); }

FORMULA

// Σ share · (excess + log(total)) over a few rows. Where they share one weight, they share one log too.
struct Cost {
    T sum = 0, product = 1, largest_share = 0;

    __device__ void add(T excess, T total, T share) {
        if (EQUAL_SHARES) {
            sum += share * excess;
            product *= share > 0 ? total : 1;
            largest_share = share > 0 ? share : largest_share;
        } else {
            sum += share * (excess + log(total));
        }
    }

    __device__ T value() const { return EQUAL_SHARES ? sum + largest_share * log(product) : sum; }
};

// Turns one run's logits for one row into the cost's slope in each.
__device__ void to_slopes(T (&z)[OUTPUTS], Label label, const T* __restrict__ parameters, Cost& cost) {
    T excess = 0, total = OUTPUTS == 1;
    if (OUTPUTS == 1) {
        T slope, curvature;
        formula(HAS_OFFSET ? z[0] + label.offset : z[0], label.y, PARAMETERS excess, slope, curvature, total);
        z[0] = slope * label.share;
    } else {
        const int code = label.y;
        T top = z[0];
#pragma unroll CLASSES_UNROLLED
        for (int c = 1; c < OUTPUTS; c++) top = z[c] > top ? z[c] : top;
#pragma unroll CLASSES_UNROLLED
        for (int c = 0; c < OUTPUTS; c++) {
            const T shifted = z[c] - top;
            excess = c == code ? -shifted : excess;
            total += z[c] = exponential(shifted);
        }
        const T scale = divide(label.share, total);
#pragma unroll CLASSES_UNROLLED
        for (int c = 0; c < OUTPUTS; c++) z[c] = z[c] * scale - (c == code ? label.share : 0);
    }
    cost.add(excess, total, label.share);
}
