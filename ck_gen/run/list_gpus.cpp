// Prints the target and the compute units of each GPU, such as "gfx942:sramecc+:xnack- 304".
#include <hip/hip_runtime_api.h>

#include <cstdio>

int main()
{
    hipDeviceProp_t properties;
    for(int device = 0; hipGetDeviceProperties(&properties, device) == hipSuccess; ++device)
        std::printf("%s %d\n", properties.gcnArchName, properties.multiProcessorCount);
}
