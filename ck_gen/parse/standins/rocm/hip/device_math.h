// The device functions and types that element-wise operations commonly use.
#pragma once

#define CK_GEN_UNARY(name)          \
    __device__ float name##f(float); \
    __device__ double name(double);
#define CK_GEN_BINARY(name)                \
    __device__ float name##f(float, float); \
    __device__ double name(double, double);
CK_GEN_UNARY(acos) CK_GEN_UNARY(asin) CK_GEN_UNARY(atan) CK_GEN_UNARY(cbrt) CK_GEN_UNARY(ceil)
CK_GEN_UNARY(cos) CK_GEN_UNARY(cosh) CK_GEN_UNARY(erf) CK_GEN_UNARY(erfc) CK_GEN_UNARY(exp)
CK_GEN_UNARY(exp2) CK_GEN_UNARY(expm1) CK_GEN_UNARY(fabs) CK_GEN_UNARY(floor) CK_GEN_UNARY(log)
CK_GEN_UNARY(log10) CK_GEN_UNARY(log1p) CK_GEN_UNARY(log2) CK_GEN_UNARY(nearbyint)
CK_GEN_UNARY(rint) CK_GEN_UNARY(round) CK_GEN_UNARY(rsqrt) CK_GEN_UNARY(sin) CK_GEN_UNARY(sinh)
CK_GEN_UNARY(sqrt) CK_GEN_UNARY(tan) CK_GEN_UNARY(tanh) CK_GEN_UNARY(trunc)
CK_GEN_BINARY(atan2) CK_GEN_BINARY(copysign) CK_GEN_BINARY(fmax) CK_GEN_BINARY(fmin)
CK_GEN_BINARY(fmod) CK_GEN_BINARY(pow)
#undef CK_GEN_UNARY
#undef CK_GEN_BINARY

__device__ float fmaf(float, float, float), __fdividef(float, float), __powf(float, float),
    __expf(float), __logf(float), __log2f(float), __sinf(float), __cosf(float), __frcp_rn(float),
    __frsqrt_rn(float), __saturatef(float), __uint_as_float(unsigned), __int_as_float(int),
    __ocml_exp_f32(float), __ocml_native_recip_f32(float);
__device__ unsigned __float_as_uint(float), __umulhi(unsigned, unsigned), __lane_id(), __smid(),
    __byte_perm(unsigned, unsigned, unsigned);
__device__ int __clz(int);
template <class T, class U> __host__ __device__ auto min(T a, U b) -> decltype(a + b);
template <class T, class U> __host__ __device__ auto max(T a, U b) -> decltype(a + b);
template <class T, class U> __device__ T atomicAdd(T*, U);
template <class T, class U> __device__ T atomicSub(T*, U);
template <class T, class U> __device__ T atomicMax(T*, U);
template <class T, class U, class V> __device__ T atomicCAS(T*, U, V);
template <class T> __device__ T __shfl_xor(T, int, int = 64);
template <class T> __device__ T __shfl_down(T, unsigned, int = 64);

struct __half
{
    __half() = default;
    __host__ __device__ __half(float);
    __host__ __device__ operator float() const;
};
using half = __half;
__host__ __device__ float __half2float(__half);
__host__ __device__ __half __float2half(float), __hneg(__half);

struct float2 { float x, y; };
struct float4 { float x, y, z, w; };
struct int2 { int x, y; };
struct int4 { int x, y, z, w; };
