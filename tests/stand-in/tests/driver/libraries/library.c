// A stand-in for cuBLAS, cuBLASLt, cuDNN and NVRTC.
//
// It computes nothing. It lists its calls, each with its second argument, counts its live objects,
// and fails one call on request. build.rs appends a PLAIN line for each function that is not here.

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

// A test overwrites this in its copy of the file: a byte each for the major, minor and patch
// versions, and for the CUDA that it was built for.
volatile unsigned char stand_in_release[] = "<release>";

char stand_in_calls[1 << 18];
int64_t stand_in_objects;
// While the name is not empty, the calls that start with it return the status.
char stand_in_failing[64];
int stand_in_status;

static int note(const char *name, int64_t argument) {
    sprintf(strchr(stand_in_calls, 0), "%s %d\n", name, (int)argument);
    size_t length = strlen(stand_in_failing);
    return length && !strncmp(name, stand_in_failing, length) ? stand_in_status : 0;
}

static int plain(const char *name, int64_t *first, int64_t second) {
    static int64_t handles;
    int status = note(name, second);
    if (strstr(name, "Destroy")) stand_in_objects--;
    if (strstr(name, "Create") && !status) stand_in_objects++, *first = ++handles;
    return status;
}

#define PLAIN(name) int name(int64_t *first, int64_t second) { return plain(#name, first, second); }

static int property(int which, int *value) {
    *value = stand_in_release[which];
    return 0;
}

int cublasGetProperty(int which, int *value) { return property(which, value); }
int cublasLtGetProperty(int which, int *value) { return property(which, value); }
int cudnnGetProperty(int which, int *value) { return property(which, value); }
int nvrtcVersion(int *major, int *minor) { return property(0, major) + property(1, minor); }
size_t cudnnGetCudartVersion(void) { return stand_in_release[3] * 1000; }

const char *cublasGetStatusName(int status) { return "THE_STATUS"; }
const char *cublasLtGetStatusName(int status) { return "THE_STATUS"; }
const char *cudnnGetErrorString(int status) { return "THE_STATUS"; }
const char *nvrtcGetErrorString(int status) { return "THE_STATUS"; }
void cudnnGetLastErrorString(char *text, size_t capacity) { snprintf(text, capacity, "the detail"); }

struct Offer {
    int algorithm, status;
    float time;
    size_t memory;
    int deterministic, math, reserved[3];
};

// FFT does not apply, WINOGRAD is not deterministic, and the two after it are.
int cudnnGetConvolutionForwardAlgorithm_v7(
    void *handle, void *x, void *w, void *conv, void *y, int capacity, int *count, struct Offer *all
) {
    all[0] = (struct Offer){.algorithm = 4, .status = 3000, .deterministic = 1};
    all[1] = (struct Offer){.algorithm = 6};
    all[2] = (struct Offer){.algorithm = 2, .deterministic = 1};
    all[3] = (struct Offer){.algorithm = 1, .deterministic = 1};
    *count = 4;
    return note(__func__, 0);
}

// Each algorithm needs 1000 bytes times its number.
int cudnnGetConvolutionForwardWorkspaceSize(
    void *handle, void *x, void *w, void *conv, void *y, int algorithm, size_t *bytes
) {
    *bytes = 1000 * algorithm;
    return note(__func__, algorithm);
}

struct Heuristic {
    int64_t algorithm[8];
    size_t workspace;
    int status, rest[5];
};

// There are three algorithms, numbered from 0. All but the first need a workspace.
int cublasLtMatmulAlgoGetHeuristic(
    void *handle, void *operation, void *a, void *b, void *c, void *d, void *preference, int capacity,
    struct Heuristic *all, int *count
) {
    for (*count = 0; *count < capacity && *count < 3; ++*count) {
        all[*count] = (struct Heuristic){.algorithm = {*count}, .workspace = 1000 * *count};
    }
    return note(__func__, capacity);
}

// What the last product was given as its workspace.
int64_t stand_in_workspace;

// It lists its algorithm.
int cublasLtMatmul(
    void *handle, void *operation, void *alpha, void *a, void *a_layout, void *b, void *b_layout, void *beta,
    void *c, void *c_layout, void *d, void *d_layout, int64_t *algorithm, int64_t workspace
) {
    stand_in_workspace = workspace;
    return note(__func__, *algorithm);
}
