// What instructions.cuh provides, from the instructions that the emulation has.

template <int BYTES>
__device__ void start_copy(void* shared, const void* global) {
    if ((size_t)global % BYTES || (size_t)shared % BYTES) __trap();
    for (int i = 0; i < BYTES; i += sizeof(T)) *(T*)((char*)shared + i) = *(const T*)((const char*)global + i);
}

__device__ void finish_copies() {}

__device__ void multiply_add(T (&c)[4], const T (&a)[4], const T (&b)[2]) {
    double sums[4] = {c[0], c[1], c[2], c[3]};
    for (int i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
            : "d"(double(a[i])), "d"(double(b[i / 2])));
    for (int i = 0; i < 4; i++) c[i] = sums[i];
}
