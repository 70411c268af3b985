// The instructions of compute capability 8.0 and later that the one-pass kernel needs.
//
// `multiply_add` is the tensor cores' C (16 × 8) += A (16 × 8) · B (8 × 8), which a warp's 32 lanes do together.
// With g = lane / 4 and q = lane % 4, a lane holds
//     of A: [g][q], [g + 8][q], [g][q + 4], [g + 8][q + 4]
//     of B: [q][g], [q + 4][g]
//     of C: [g][2q], [g][2q + 1], [g + 8][2q], [g + 8][2q + 1]

template <int BYTES>
__device__ void start_copy(void* shared, const void* global) {
    const unsigned to = __cvta_generic_to_shared(shared);
    if constexpr (BYTES == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(global));
    else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(global), "n"(BYTES));
}

__device__ void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

__device__ void multiply_add(double (&c)[4], const double (&a)[4], const double (&b)[2]) {
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+d"(c[0]), "+d"(c[1]), "+d"(c[2]), "+d"(c[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
    for (int i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(c[i % 2 * 2]), "+d"(c[i % 2 * 2 + 1])
            : "d"(a[i]), "d"(b[i / 2]));
#endif
}

// The tensor cores read only the first 11 of a float's 24 bits.
__device__ void multiply_add_leading(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
          "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[0])), "r"(__float_as_uint(b[1])));
}

__device__ float rest(float x) { return x - __uint_as_float(__float_as_uint(x) & 0xffffe000); }

// So two more products bring in the rest of each factor.
__device__ void multiply_add(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
    multiply_add_leading(c, {rest(a[0]), rest(a[1]), rest(a[2]), rest(a[3])}, b);
    multiply_add_leading(c, a, {rest(b[0]), rest(b[1])});
    multiply_add_leading(c, a, b);
}
