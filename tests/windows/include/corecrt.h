// The least of Microsoft's C and C++ libraries with which CUDA's own headers compile. The other headers of
// those libraries are made to include this one. CUDA declares the functions that device code can call.

#pragma once

#define _ACRTIMP
#define _CRTIMP
#define __CRTDECL
#define _CRT_NOEXCEPT noexcept
#define NULL 0
#define offsetof(type, member) ((size_t)&((type*)0)->member)
#define assert(condition) ((void)0)

#define CHAR_BIT 8
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffu
#define LONG_MAX 2147483647L
#define SIZE_MAX 0xffffffffffffffffull
#define INFINITY ((float)(1e300 * 1e300))

typedef unsigned __int64 size_t, uintptr_t;
typedef __int64 ptrdiff_t, intptr_t;
typedef long clock_t;
typedef char* va_list;
typedef struct _iobuf FILE;

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;

namespace std {
using ::size_t;
template <class T> T&& forward(T& value) { return static_cast<T&&>(value); }
template <class T> T&& move(T& value) { return static_cast<T&&>(value); }
template <class T> constexpr bool is_arithmetic_v = true;
template <bool, class T> using enable_if_t = T;
template <class, class> using _Common_float_type_t = double;
}
