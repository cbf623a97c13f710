void check(hipError_t status)
{
    if(status != hipSuccess)
        throw std::runtime_error(hipGetErrorString(status));
}

// What ck-gen's emulator offers for problems of a real size. On a GPU, these are null.
namespace emulator {

template <class Function>
Function* named(const char* name)
{
    return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

enum Blocks { all, sample, sample_with_all_parts };
const auto run_blocks    = named<void(int)>("ck_gen_emulator_run_blocks");
const auto skip_launches = named<std::size_t(std::size_t, std::size_t)>("ck_gen_emulator_skip_launches");
const auto repeat        = named<void(void*, const void*, std::size_t)>("ck_gen_emulator_repeat");
const auto touched_pages = named<std::size_t(const void*, uint64_t*, std::size_t)>("ck_gen_emulator_touched_pages");

} // namespace emulator

// What a sample of blocks writes, for a kind of problem.
enum class Sampling
{
    in_order,     // the last block writes the last element
    in_any_order, // it may not
    over_zeros,   // CK may clear the output first, so a zero counts as unwritten
    none          // the emulator only asks whether the launcher accepts the problem
};

// Memory on the GPU. It starts as all ones, which is a NaN in f16, bf16 and f32.
struct DeviceBytes
{
    static constexpr std::size_t page = 4096;

    explicit DeviceBytes(std::size_t size_) : size(size_)
    {
        check(hipMalloc(reinterpret_cast<void**>(&address), size));
        if(size > 0)
            check(hipMemset(address, 0xFF, size));
    }
    DeviceBytes(const DeviceBytes&) = delete;
    ~DeviceBytes() { (void)hipFree(address); }

    void fill_with(const void* pattern, std::size_t bytes) const
    {
        if(emulator::repeat)
            return emulator::repeat(address, pattern, bytes);
        for(std::size_t done = 0; done < size; done += bytes)
            check(hipMemcpy(address + done, pattern, std::min(bytes, size - done), hipMemcpyHostToDevice));
    }

    // Those that the emulator's sample of blocks has written to. On a GPU, any will do.
    std::vector<uint64_t> sampled_pages() const
    {
        const std::size_t count = (size - 1) / page + 1;
        std::vector<uint64_t> pages(emulator::touched_pages ? count : std::min<std::size_t>(count, 1024));
        for(std::size_t i = 0; i < pages.size(); ++i)
            pages[i] = i * count / pages.size();
        if(emulator::touched_pages)
            pages.resize(emulator::touched_pages(address, pages.data(), pages.size()));
        return pages;
    }

    char* address = nullptr;
    std::size_t size;
};

// A small array on the GPU, for as long as the program runs.
template <class T>
const T* uploaded(const std::vector<T>& values)
{
    T* address = nullptr;
    check(hipMalloc(reinterpret_cast<void**>(&address), values.size() * sizeof(T)));
    check(hipMemcpy(address, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice));
    return address;
}
