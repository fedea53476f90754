// The signature of a kernel of candle.

extern "C" __global__ void affine_f32(size_t numel, size_t num_dims, const size_t* info,
                                      const float* inp, float* out, float mul, float add) {}
