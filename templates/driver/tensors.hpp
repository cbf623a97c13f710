void check(hipError_t status)
{
    if(status != hipSuccess)
        throw std::runtime_error(hipGetErrorString(status));
}

// Sizes by name, such as "M=128,N=64". One with several axes is written "image=8x6".
struct Problem
{
    Problem(const std::string& text_) : text(text_) {}

    std::vector<index_t> all(const std::string& name) const
    {
        const auto start = ("," + text).find("," + name + "=");
        if(start == std::string::npos)
            throw std::runtime_error("the problem " + text + " lacks " + name + "=");
        std::istringstream numbers(text.substr(start + name.size() + 1));
        const index_t least = name == "pad" ? 0 : 1;
        std::vector<index_t> values;
        do
        {
            if(!(numbers >> values.emplace_back()) || values.back() < least)
                throw std::runtime_error("the problem " + text + " has no size for " + name);
        } while(numbers.get() == 'x');
        return values;
    }
    index_t operator[](const std::string& name) const { return all(name)[0]; }

    std::string text;
};

// The length of each axis, by its letter.
using Lengths = std::map<char, index_t>;

// Where a tensor's elements lie. The reference counts them along `axes`, and in memory they follow
// `order`. Along an axis that `order` lacks, the tensor repeats.
struct Layout
{
    Layout(const Lengths& lengths_, const std::string& axes_, const std::string& order,
           bool lists_offsets = true)
        : lengths(lengths_), axes(axes_), innermost(order.back())
    {
        for(auto axis = order.rbegin(); axis != order.rend(); ++axis)
        {
            strides[*axis] = size;
            size *= lengths.at(*axis);
        }
        for(const char axis : lists_offsets ? axes : "")
        {
            std::vector<std::size_t> finer;
            const std::size_t length = lengths.at(axis), step = stride(axis);
            for(const auto offset : offsets)
                for(std::size_t i = 0; i < length; ++i)
                    finer.push_back(offset + i * step);
            offsets = std::move(finer);
        }
    }

    index_t stride(char axis) const { return strides.contains(axis) ? strides.at(axis) : 0; }

    // Such as "M=3 N=17".
    std::string place(std::size_t index) const
    {
        std::string text;
        for(auto axis = axes.rbegin(); axis != axes.rend(); index /= lengths.at(*axis++))
            if(lengths.at(*axis) > 1)
                text = " " + (*axis + ("=" + std::to_string(index % lengths.at(*axis)))) + text;
        return text.empty() ? "0" : text.substr(1);
    }

    Lengths lengths, strides;
    std::string axes;
    char innermost;
    std::size_t size = 1;
    std::vector<std::size_t> offsets{0};
};

template <class T>
constexpr bool is_wider_than_float = std::is_same_v<T, double> || std::is_same_v<T, int32_t>;

template <class T>
T from_double(double value)
{
    if constexpr(is_wider_than_float<T>)
        return static_cast<T>(value);
    else
        return ck::type_convert<T>(static_cast<float>(value));
}

template <class T>
double to_double(T value)
{
    if constexpr(is_wider_than_float<T>)
        return value;
    else
        return ck::type_convert<float>(value);
}

// Memory on the GPU. It starts as all ones, which is a NaN in f16, bf16 and f32.
struct DeviceBytes
{
    explicit DeviceBytes(std::size_t size_) : size(size_)
    {
        check(hipMalloc(&address, size));
        if(size > 0)
            check(hipMemset(address, 0xFF, size));
    }
    DeviceBytes(const DeviceBytes&) = delete;
    ~DeviceBytes() { (void)hipFree(address); }

    void* address = nullptr;
    std::size_t size;
};

struct Tensor : Layout
{
    Tensor(const Layout& layout, std::size_t bytes) : Layout(layout), device(bytes) {}

    DeviceBytes device;
};

struct Tensors
{
    const Tensor *a, *b;
    std::array<const Tensor*, d_count> ds;
    const Tensor* c;
    const Tensor *a_scales = nullptr, *b_scales = nullptr;

    template <class Function>
    auto of_ds(Function function) const
    {
        std::array<decltype(function(*a)), d_count> results{};
        std::transform(ds.begin(), ds.end(), results.begin(), [&](auto d) { return function(*d); });
        return results;
    }
};

// Every type holds these exactly, so one misplaced element changes a sum.
std::vector<double> small_integers(std::size_t count)
{
    static std::mt19937 random(1);
    std::vector<double> numbers(count);
    for(double& number : numbers)
        number = int(random() % 5) - 2;
    return numbers;
}

template <class T>
struct Input : Tensor
{
    explicit Input(const Layout& layout) : Tensor(layout, layout.size * sizeof(T))
    {
        std::vector<T> stored;
        for(double& number : numbers)
        {
            stored.push_back(from_double<T>(number));
            number = to_double(stored.back());
        }
        check(hipMemcpy(device.address, stored.data(), device.size, hipMemcpyHostToDevice));
    }

    // For int4. `nibbles` names the element that each half byte of a dword holds, from the lowest.
    Input(const Layout& layout, const char* nibbles) : Tensor(layout, layout.size / 2)
    {
        std::vector<uint8_t> stored(device.size);
        for(std::size_t i = 0; i < size; ++i)
        {
            const std::size_t element = i / 8 * 8 + (nibbles[i % 8] - '0');
            const int nibble          = numbers.at(element) + 8; // CK's int4 counts from -8
            stored.at(i / 2) |= i % 2 == 0 ? nibble : nibble << 4;
        }
        check(hipMemcpy(device.address, stored.data(), device.size, hipMemcpyHostToDevice));
    }

    T at(std::size_t index) const { return from_double<T>(numbers[offsets[index]]); }

    // The elements along `axes`, after an element-wise operation.
    template <class Op>
    std::vector<double> after(Op op) const
    {
        std::vector<double> values(offsets.size());
        for(std::size_t i = 0; i < values.size(); ++i)
            if constexpr(std::is_same_v<Op, Unchanged>)
                values[i] = numbers[offsets[i]];
            else
            {
                T result;
                op(result, at(i));
                values[i] = to_double(result);
            }
        return values;
    }

    std::vector<double> numbers = small_integers(size);
};

template <class T>
struct Output : Tensor
{
    explicit Output(const Layout& layout) : Tensor(layout, layout.size * sizeof(T)) {}

    // The elements along `axes`.
    std::vector<double> download() const
    {
        std::vector<T> stored(size);
        check(hipMemcpy(stored.data(), device.address, device.size, hipMemcpyDeviceToHost));
        std::vector<double> values;
        for(const auto offset : offsets)
            values.push_back(to_double(stored[offset]));
        return values;
    }
};
