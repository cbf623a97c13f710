// Takes the place of HIP's runtime library in a program, through LD_PRELOAD.
// What concerns memory or kernels goes to the emulator, over a socket; runtime.py is its other end.
#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <link.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace {

struct Request
{
    char name[16];
    uint64_t arguments[12];
};

// The emulator can't see this program's memory, so it asks for bytes before it answers.
struct Reply
{
    enum : uint64_t { answer, send_bytes, receive_bytes } kind;
    uint64_t value, size;
};

// Each process has a connection of its own, from its first request on.
int connection()
{
    static pid_t owner = 0;
    static int socket_ = -1;
    if(owner != getpid())
    {
        sockaddr_un address{AF_UNIX, {}};
        const char* path = std::getenv("CK_GEN_EMULATOR_SOCKET");
        std::strncpy(address.sun_path, path ? path : "", sizeof address.sun_path - 1);
        owner   = getpid();
        socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if(connect(socket_, (const sockaddr*)&address, sizeof address) != 0)
        {
            std::perror("cannot reach ck-gen's emulator");
            _exit(1);
        }
    }
    return socket_;
}

template <class Function>
void move_all(Function move, void* data, size_t size)
{
    for(char* next = static_cast<char*>(data); size > 0;)
    {
        const ssize_t moved = move(connection(), next, size);
        if(moved <= 0) // the emulator has ended, and says why itself
            _exit(1);
        next += moved;
        size -= moved;
    }
}

std::mutex one_at_a_time;

template <class... Arguments>
uint64_t ask(const char* name, Arguments... arguments)
{
    const std::lock_guard lock(one_at_a_time);
    std::fflush(nullptr); // the emulator may end this program at any request
    Request request{{}, {(uint64_t)arguments...}};
    std::strcpy(request.name, name);
    move_all(write, &request, sizeof request);
    for(Reply reply;;)
    {
        move_all(read, &reply, sizeof reply);
        if(reply.kind == Reply::answer)
            return reply.value;
        if(reply.kind == Reply::send_bytes)
            move_all(write, (void*)reply.value, reply.size);
        else
            move_all(read, (void*)reply.value, reply.size);
    }
}

template <class... Arguments>
hipError_t tell(const char* name, Arguments... arguments)
{
    ask(name, arguments...);
    return hipSuccess;
}

template <class T, class Value>
hipError_t give(T* place, Value value)
{
    *place = (T)value;
    return hipSuccess;
}

struct FatBinary
{
    uint32_t magic, version;
    const void* bundle;
};

struct Kernel
{
    const void* bundle;
    const char* name;
};

// To the end of the loaded segment. Nothing states a bundle's size, and the bundler needs no more.
size_t bytes_from(const void* start)
{
    std::pair<uintptr_t, size_t> span{uintptr_t(start), 0};
    const auto look_in = [](dl_phdr_info* file, size_t, void* result) {
        auto& [address, size] = *static_cast<decltype(span)*>(result);
        for(const auto* part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; ++part)
        {
            const uintptr_t offset = address - file->dlpi_addr - part->p_vaddr;
            if(part->p_type == PT_LOAD && offset < part->p_memsz)
                size = part->p_memsz - offset;
        }
        return int(size > 0);
    };
    dl_iterate_phdr(look_in, &span);
    return span.second;
}

// By the address of the kernel's stub in the host code.
std::map<const void*, Kernel>& kernels()
{
    static std::map<const void*, Kernel> registered;
    return registered;
}

thread_local struct
{
    dim3 blocks, threads;
    size_t lds;
    hipStream_t stream;
} configuration;

int processors() { return std::atoi(std::getenv("CK_GEN_EMULATOR_PROCESSORS")); }
int wave_size() { return std::atoi(std::getenv("CK_GEN_EMULATOR_WAVE_SIZE")); }
int lds_bytes() { return std::atoi(std::getenv("CK_GEN_EMULATOR_LDS_BYTES")); }

} // namespace

extern "C" {

// helpers.py sends every function of HIP's header here that this file doesn't define.
int ck_gen_unknown(const char* name) { return ask("unknown", name, std::strlen(name)); }

// With these, templates/driver runs a problem of a real size.
void ck_gen_emulator_run_blocks(int which) { ask("run blocks", which); }
size_t ck_gen_emulator_skip_launches(size_t first, size_t count) { return ask("skip launches", first, count); }
void ck_gen_emulator_repeat(void* allocation, const void* pattern, size_t size)
{
    ask("repeat", allocation, pattern, size);
}
size_t ck_gen_emulator_touched_pages(const void* allocation, uint64_t* pages, size_t most)
{
    return ask("touched pages", allocation, pages, most);
}

void** __hipRegisterFatBinary(const FatBinary* binary)
{
    ask("greet");
    return (void**)binary->bundle;
}
void __hipUnregisterFatBinary(void**) {}
void __hipRegisterFunction(void** bundle, const void* stub, char*, const char* name)
{
    kernels()[stub] = {bundle, name};
}

hipError_t __hipPushCallConfiguration(dim3 blocks, dim3 threads, size_t lds, hipStream_t stream)
{
    configuration = {blocks, threads, lds, stream};
    return hipSuccess;
}
hipError_t __hipPopCallConfiguration(dim3* blocks, dim3* threads, size_t* lds, hipStream_t* stream)
{
    *blocks  = configuration.blocks;
    *threads = configuration.threads;
    *lds     = configuration.lds;
    return give(stream, configuration.stream);
}
hipError_t hipLaunchKernel(
    const void* stub, dim3 blocks, dim3 threads, void** arguments, size_t lds, hipStream_t)
{
    const Kernel& kernel = kernels().at(stub);
    return tell("launch", kernel.bundle, kernel.name, std::strlen(kernel.name), arguments, lds,
                blocks.x, blocks.y, blocks.z, threads.x, threads.y, threads.z,
                bytes_from(kernel.bundle));
}

hipError_t hipMalloc(void** address, size_t size) { return give(address, ask("allocate", size)); }
hipError_t hipFree(void* address) { return tell("free", address); }
hipError_t hipMemcpy(void* to, const void* from, size_t size, hipMemcpyKind)
{
    return tell("copy", to, from, size);
}
hipError_t hipMemcpyAsync(void* to, const void* from, size_t size, hipMemcpyKind, hipStream_t)
{
    return tell("copy", to, from, size);
}
hipError_t hipMemcpyWithStream(void* to, const void* from, size_t size, hipMemcpyKind, hipStream_t)
{
    return tell("copy", to, from, size);
}
hipError_t hipMemset(void* to, int byte, size_t size) { return tell("fill", to, byte, size); }
hipError_t hipMemsetAsync(void* to, int byte, size_t size, hipStream_t)
{
    return tell("fill", to, byte, size);
}

// ROCm 6 renames this function with a macro, which applies here too.
hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int)
{
    ask("greet");
    *properties = {};
    std::strcpy(properties->name, "ck-gen emulator");
    std::strcpy(properties->gcnArchName, std::getenv("CK_GEN_EMULATOR_GPU"));
    properties->warpSize            = wave_size();
    properties->maxThreadsPerBlock  = 1024;
    properties->sharedMemPerBlock   = lds_bytes();
    properties->multiProcessorCount = processors();
    return hipSuccess;
}
hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int)
{
    if(attribute == hipDeviceAttributeWarpSize)
        return give(value, wave_size());
    if(attribute == hipDeviceAttributeMultiprocessorCount)
        return give(value, processors());
    return hipErrorNotSupported;
}
hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t)
{
    return give(blocks, 1);
}
// A kernel that sizes its grid by this loops over its tiles, and so does for a small problem too.
hipError_t hipExtStreamGetCUMask(hipStream_t, uint32_t words, uint32_t* mask)
{
    std::fill_n(mask, words, 0);
    return give(mask, 0b111);
}
hipError_t hipGetDeviceCount(int* count) { return give(count, 1); }
hipError_t hipGetDevice(int* device) { return give(device, 0); }
hipError_t hipSetDevice(int) { return hipSuccess; }
hipError_t hipGetLastError() { return hipSuccess; }
const char* hipGetErrorString(hipError_t) { return "an error of the emulator"; }

// Each request is finished when it returns, and takes no time that would mean anything.
hipError_t hipDeviceSynchronize() { return hipSuccess; }
hipError_t hipStreamCreate(hipStream_t* stream) { return give(stream, nullptr); }
hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }
hipError_t hipEventCreate(hipEvent_t* event) { return give(event, nullptr); }
hipError_t hipEventDestroy(hipEvent_t) { return hipSuccess; }
hipError_t hipEventRecord(hipEvent_t, hipStream_t) { return hipSuccess; }
hipError_t hipEventSynchronize(hipEvent_t) { return hipSuccess; }
hipError_t hipEventElapsedTime(float* ms, hipEvent_t, hipEvent_t) { return give(ms, 0); }
}
