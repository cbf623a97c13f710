// Prints the target of each GPU that HIP finds, such as "gfx942:sramecc+:xnack-".
#include <hip/hip_runtime_api.h>

#include <cstdio>

int main()
{
    hipDeviceProp_t properties;
    for(int device = 0; hipGetDeviceProperties(&properties, device) == hipSuccess; ++device)
        std::puts(properties.gcnArchName);
}
