// As much of HIP as reading CK and its programs takes, so that no ROCm is needed.
#pragma once
#pragma clang system_header

// CK counts on HIP to bring these in, and includes some again inside its own namespace.
#include <algorithm>
#include <array>
#include <cassert>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <math.h>
#include <sstream>
#include <string>
#include <sys/types.h>
#include <thread>
#include <type_traits>
#include <utility>

#define HIP_VERSION_MAJOR 6
#define HIP_VERSION_MINOR 4
#define HIP_VERSION_PATCH 0
#define HIP_VERSION 60400000

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline
#define __launch_bounds__(...)
#define hipLaunchKernelGGL(kernel, grid, block, lds, stream, ...) \
    kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)

struct dim3
{
    unsigned x, y, z;
    constexpr dim3(unsigned x_ = 1, unsigned y_ = 1, unsigned z_ = 1) : x(x_), y(y_), z(z_) {}
};
extern const __device__ dim3 threadIdx, blockIdx, blockDim, gridDim;
constexpr int warpSize = 64;

#include "hip/device_math.h"

__device__ void __syncthreads();
__device__ void __threadfence();
// Not with the host's signature: a precompiled header would merge the two.
template <class... Values> __device__ int printf(const char*, Values...);

using hipDevice_t    = int;
using hipStream_t    = struct ihipStream_t*;
using hipEvent_t     = struct ihipEvent_t*;
using hipGraph_t     = struct ihipGraph*;
using hipGraphExec_t = struct hipGraphExec*;
enum hipError_t
{
    hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory, hipErrorNoDevice, hipErrorNotReady
};
enum hipMemcpyKind
{
    hipMemcpyHostToHost, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice,
    hipMemcpyDefault
};
enum hipDeviceAttribute_t { hipDeviceAttributeWarpSize, hipDeviceAttributeMultiprocessorCount };
enum hipStreamCaptureMode { hipStreamCaptureModeGlobal };
enum { hipStreamDefault, hipStreamNonBlocking, hipHostMallocDefault, hipEventDisableTiming };
struct hipDeviceProp_t
{
    char name[256], gcnArchName[256];
    size_t totalGlobalMem, sharedMemPerBlock;
    int major, minor, warpSize, multiProcessorCount, maxThreadsPerBlock, clockRate, l2CacheSize;
};

hipError_t hipConfigureCall(dim3, dim3, size_t = 0, hipStream_t = nullptr);
extern "C" hipError_t __hipPushCallConfiguration(dim3, dim3, size_t = 0, hipStream_t = nullptr);
const char* hipGetErrorName(hipError_t);
const char* hipGetErrorString(hipError_t);

// No call to the runtime bears on an instance, so each takes any arguments.
hipError_t hipDeviceGetAttribute(...), hipDeviceReset(...), hipDeviceSynchronize(...),
    hipEventCreate(...), hipEventCreateWithFlags(...), hipEventDestroy(...),
    hipEventElapsedTime(...), hipEventRecord(...), hipEventSynchronize(...),
    hipExtStreamGetCUMask(...), hipFree(...), hipFreeAsync(...), hipGetDevice(...),
    hipGetDeviceCount(...), hipGetDeviceProperties(...), hipGetLastError(...), hipGraphDestroy(...),
    hipGraphExecDestroy(...), hipGraphInstantiate(...), hipGraphLaunch(...), hipHostFree(...),
    hipHostMalloc(...), hipInit(...), hipMalloc(...), hipMallocAsync(...), hipMallocManaged(...),
    hipMemGetInfo(...), hipMemcpy(...), hipMemcpy2D(...), hipMemcpyAsync(...), hipMemcpyDtoD(...),
    hipMemcpyDtoH(...), hipMemcpyHtoD(...), hipMemcpyWithStream(...), hipMemset(...),
    hipMemsetAsync(...), hipOccupancyMaxActiveBlocksPerMultiprocessor(...), hipPeekAtLastError(...),
    hipSetDevice(...), hipStreamBeginCapture(...), hipStreamCreate(...),
    hipStreamCreateWithFlags(...), hipStreamDestroy(...), hipStreamEndCapture(...),
    hipStreamSynchronize(...), hipStreamWaitEvent(...);
