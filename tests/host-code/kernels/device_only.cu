extern "C" __global__ void idle() {}
