// All of a Llama layer but its matrix products. Sums are in float, whatever the element type.
//
// The position of a step's first token is on the device, so that one graph serves every step. A contract
// must hold whatever a buffer contains, so each kernel checks that position, and the tokens, itself.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#define ELEMENTS float, __half, __nv_bfloat16

constexpr int WARP = 32;
constexpr int MAX_WARPS = 32;
constexpr int BLOCK = 256;

// A step handles `rows` tokens of a sequence that has room for `capacity`.
struct Step {
    unsigned rows;
    unsigned capacity;
};

// Several heads of queries share each head of keys and values.
struct Heads {
    unsigned queries;
    unsigned keys;
};

__device__ float warp_sum(float value) {
    for (int offset = WARP / 2; offset > 0; offset /= 2) value += __shfl_xor_sync(~0u, value, offset);
    return value;
}

/// Copies the embedding of each of the step's tokens to a row of `x`.
#pragma cudakit instances T(ELEMENTS)
#pragma cudakit contract grid(step.rows) block(BLOCK) require(vocabulary > 0) len(position, 1)
#pragma cudakit contract len(table, vocabulary * width) len(tokens, step.capacity) len(x, step.rows * width)
template <class T>
__global__ void embed(const T* table, const unsigned* tokens, const unsigned* position, T* x, Step step,
                      size_t vocabulary, size_t width) {
    size_t row = blockIdx.x, at = *position + row;
    if (at >= step.capacity) return;
    const T* embedding = table + tokens[at] % vocabulary * width;
    for (size_t i = threadIdx.x; i < width; i += BLOCK) x[row * width + i] = embedding[i];
}

/// Divides each row of `x` by its root mean square, and multiplies it by `weight`.
#pragma cudakit instances T(ELEMENTS)
#pragma cudakit contract grid(rows) block(BLOCK) len(x, rows * width) len(weight, width) len(y, rows * width)
template <class T>
__global__ void rms_norm(const T* x, const T* weight, T* y, size_t rows, size_t width, float epsilon) {
    __shared__ float parts[BLOCK / WARP];
    x += blockIdx.x * width, y += blockIdx.x * width;
    float squares = 0;
    for (size_t i = threadIdx.x; i < width; i += BLOCK) squares += float(x[i]) * float(x[i]);
    squares = warp_sum(squares);
    if (threadIdx.x % WARP == 0) parts[threadIdx.x / WARP] = squares;
    __syncthreads();
    squares = 0;
    for (float part : parts) squares += part;
    float scale = rsqrtf(squares / width + epsilon);
    for (size_t i = threadIdx.x; i < width; i += BLOCK) y[i] = float(x[i]) * scale * float(weight[i]);
}

/// Rotates the queries and the keys by their positions, and adds the keys and the values to the cache.
#pragma cudakit instances T(ELEMENTS) HEAD(64, 128)
#pragma cudakit contract grid(step.rows, heads.queries) block(HEAD / 2) require(heads.keys <= heads.queries)
#pragma cudakit contract len(q, step.rows * heads.queries * HEAD) len(position, 1)
#pragma cudakit contract len(k, step.rows * heads.keys * HEAD) len(keys, step.capacity * heads.keys * HEAD)
#pragma cudakit contract len(v, step.rows * heads.keys * HEAD) len(values, step.capacity * heads.keys * HEAD)
template <class T, int HEAD>
__global__ void rope(T* q, const T* k, const T* v, T* keys, T* values, const unsigned* position, Step step,
                     Heads heads, float theta) {
    size_t row = blockIdx.x, head = blockIdx.y, at = *position + row;
    if (at >= step.capacity) return;
    int low = threadIdx.x, high = low + HEAD / 2;
    float sine, cosine;
    sincosf(at * powf(theta, -2.0f * low / HEAD), &sine, &cosine);
    auto rotate = [&](const T* from, T* to) {
        float a = from[low], b = from[high];
        to[low] = a * cosine - b * sine, to[high] = b * cosine + a * sine;
    };
    q += (row * heads.queries + head) * HEAD;
    rotate(q, q);
    if (head >= heads.keys) return;
    size_t from = (row * heads.keys + head) * HEAD, to = (at * heads.keys + head) * HEAD;
    rotate(k + from, keys + to);
    values[to + low] = v[from + low], values[to + high] = v[from + high];
}

/// Causal attention of each query over the cache. Each of `warps` warps takes a share of the keys.
#pragma cudakit instances T(ELEMENTS) HEAD(64, 128)
#pragma cudakit contract grid(step.rows, heads.queries) block(warps * WARP) len(position, 1)
#pragma cudakit contract require(warps <= MAX_WARPS && heads.keys > 0 && heads.queries % heads.keys == 0)
#pragma cudakit contract len(q, step.rows * heads.queries * HEAD) len(keys, step.capacity * heads.keys * HEAD)
#pragma cudakit contract len(y, step.rows * heads.queries * HEAD) len(values, step.capacity * heads.keys * HEAD)
template <class T, int HEAD>
__global__ void __launch_bounds__(MAX_WARPS * WARP)
attend(const T* q, const T* keys, const T* values, T* y, const unsigned* position, Step step, Heads heads,
       unsigned warps) {
    constexpr int EACH = HEAD / WARP;
    __shared__ float tops[MAX_WARPS], totals[MAX_WARPS], sums[MAX_WARPS][HEAD];
    size_t row = blockIdx.x, head = blockIdx.y, at = *position + row;
    if (at >= step.capacity) return;
    size_t own = (row * heads.queries + head) * HEAD, group = head / (heads.queries / heads.keys);
    unsigned warp = threadIdx.x / WARP, first = threadIdx.x % WARP * EACH;

    // A softmax in one pass: `total` and `sum` are relative to the highest score so far.
    float query[EACH], sum[EACH] = {}, top = -INFINITY, total = 0;
    for (int i = 0; i < EACH; ++i) query[i] = float(q[own + first + i]) * rsqrtf(HEAD);
    for (size_t past = warp; past <= at; past += warps) {
        size_t index = (past * heads.keys + group) * HEAD + first;
        float score = 0;
        for (int i = 0; i < EACH; ++i) score += query[i] * float(keys[index + i]);
        score = warp_sum(score);
        float higher = fmaxf(top, score), fade = expf(top - higher), weight = expf(score - higher);
        for (int i = 0; i < EACH; ++i) sum[i] = sum[i] * fade + weight * float(values[index + i]);
        top = higher, total = total * fade + weight;
    }
    if (first == 0) tops[warp] = top, totals[warp] = total;
    for (int i = 0; i < EACH; ++i) sums[warp][first + i] = sum[i];
    __syncthreads();

    for (unsigned other = 0; other < warps; ++other) top = fmaxf(top, tops[other]);
    for (unsigned i = threadIdx.x; i < HEAD; i += blockDim.x) {
        float above = 0, below = 0;
        for (unsigned other = 0; other < warps; ++other) {
            float fade = expf(tops[other] - top);
            above += fade * sums[other][i], below += fade * totals[other];
        }
        y[own + i] = above / below;
    }
}

/// `gate = silu(gate) * up`.
#pragma cudakit instances T(ELEMENTS)
#pragma cudakit contract threads(n) len(gate, n) len(up, n)
template <class T>
__global__ void swiglu(T* gate, const T* up, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = gate[i];
    gate[i] = x / (1 + expf(-x)) * float(up[i]);
}

/// Moves the position past the step, and writes the token with the highest logit there.
#pragma cudakit contract grid(1) block(MAX_WARPS * WARP)
#pragma cudakit contract len(logits, vocabulary) len(tokens, step.capacity) len(position, 1)
extern "C" __global__ void __launch_bounds__(MAX_WARPS * WARP)
pick(const float* logits, unsigned* tokens, unsigned* position, Step step, size_t vocabulary) {
    __shared__ float tops[MAX_WARPS * WARP];
    __shared__ unsigned bests[MAX_WARPS * WARP];
    unsigned own = threadIdx.x;
    tops[own] = -INFINITY, bests[own] = 0;
    for (size_t i = own; i < vocabulary; i += blockDim.x) {
        if (logits[i] > tops[own]) tops[own] = logits[i], bests[own] = i;
    }
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (own < half && tops[own + half] > tops[own]) tops[own] = tops[own + half], bests[own] = bests[own + half];
    }
    if (own != 0) return;
    *position += step.rows;
    if (*position < step.capacity) tokens[*position] = bests[0];
}
