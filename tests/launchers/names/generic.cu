// An area with no struct or enum, and a template whose trait would be called `Copy`.
#pragma cudakit instances T(float, int)
#pragma cudakit contract threads(1) block(1) len(from, 1) len(to, 1)
template <class T>
__global__ void copy(const T* from, T* to) { *to = *from; }

// It has no contract.
template <>
__global__ void copy<double>(const double* from, double* to) { to[1] = from[1]; }
