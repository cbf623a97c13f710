// Prints the target and the processors of each GPU, such as "gfx942:sramecc+:xnack- 304", or an error.
#include <hip/hip_runtime_api.h>

#include <cerrno>
#include <cstdio>
#include <unistd.h>

int main()
{
    int count = 0;
    if(const hipError_t error = hipGetDeviceCount(&count); error != hipSuccess)
    {
        // HIP reports a GPU that this user may not open as no GPU at all.
        const bool is_closed = access("/dev/kfd", R_OK | W_OK) != 0 && errno != ENOENT;
        std::printf("HIP says: %s%s\n", hipGetErrorString(error), is_closed ? ", and this user can't open /dev/kfd" : "");
        return 1;
    }
    hipDeviceProp_t properties;
    for(int device = 0; device < count && hipGetDeviceProperties(&properties, device) == hipSuccess; ++device)
        std::printf("%s %d\n", properties.gcnArchName, properties.multiProcessorCount);
}
