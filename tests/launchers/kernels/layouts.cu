// Structs that C would lay out in another way than nvcc does, or that Rust has trouble stating.

struct Relu {};

struct Activation {
    Relu op;
    bool negate;
    float scale;
};

struct Rng {
    unsigned __int128 state = (unsigned __int128)1 << 64;
    unsigned counter;
};

struct Pixel {
    uchar3 rgb;
};

#pragma pack(push, 1)
struct Realigned {
    char a;
    alignas(8) int b;
};

struct Header {
    Pixel pixel;
    int width;
};
#pragma pack(pop)

extern "C" __global__ void read_fields(double* out, Activation activation, const Rng* rng,
                                       const Realigned* realigned, Header header) {
    out[0] = activation.negate ? -activation.scale : activation.scale;
    out[1] = (long long)(rng[1].state >> 64);
    out[2] = rng[1].counter;
    out[3] = realigned[1].b;
    out[4] = header.pixel.rgb.z;
    out[5] = header.width;
}
