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
        if(!has(name))
            throw std::runtime_error("the problem " + text + " lacks " + name + "=");
        std::istringstream numbers(text.substr(start_of(name)));
        const index_t least = name == "pad" || name == "gap" || name.starts_with("ld") ? 0 : 1;
        std::vector<index_t> values;
        do
        {
            if(!(numbers >> values.emplace_back()) || values.back() < least)
                throw std::runtime_error("the problem " + text + " has no size for " + name);
        } while(numbers.get() == 'x');
        return values;
    }
    index_t operator[](const std::string& name) const { return all(name)[0]; }
    bool has(const std::string& name) const { return start_of(name) != std::string::npos; }

    // The numbers for the epilogue, written as "state=0.5/-2".
    std::vector<double> state() const
    {
        std::vector<double> values;
        std::istringstream numbers(has("state") ? text.substr(start_of("state")) : "");
        for(double value; numbers >> value && (values.push_back(value), numbers.get() == '/');) {}
        return values;
    }

    std::size_t start_of(const std::string& name) const
    {
        const auto comma = ("," + text).find("," + name + "=");
        return comma == std::string::npos ? comma : comma + name.size() + 1;
    }

    std::string text;
};

// The length of each axis, by its letter.
using Lengths = std::map<char, index_t>;

// The elements that are added to the stride of each axis, by its letter.
using Gaps = std::map<char, index_t>;

// Where a tensor's elements lie. The reference counts them along `axes`, and in memory they follow
// `order`. Along an axis that `order` lacks, the tensor repeats.
struct Layout
{
    Layout(const Lengths& lengths_, const std::string& axes_, const std::string& order,
           const Gaps& gaps = {}, bool lists_offsets = true)
        : lengths(lengths_), axes(axes_), innermost(order.back())
    {
        std::size_t step = 1;
        for(auto axis = order.rbegin(); axis != order.rend(); ++axis)
        {
            step += gaps.contains(*axis) ? gaps.at(*axis) : 0;
            strides[*axis] = step;
            size += (lengths.at(*axis) - 1) * step;
            step *= lengths.at(*axis);
        }
        for(const char axis : lists_offsets ? axes : "")
        {
            std::vector<std::size_t> finer;
            const std::size_t length = lengths.at(axis);
            for(const auto offset : offsets)
                for(std::size_t i = 0; i < length; ++i)
                    finer.push_back(offset + i * stride(axis));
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
    std::size_t size = 1; // from the first element to the last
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

// Every type holds the small integers exactly, so one misplaced element changes a sum. Real
// numbers show a loss of precision, which those survive.
enum class Data { integers, reals };

std::vector<double> random_numbers(std::size_t count, Data data, bool is_integer_type)
{
    static std::mt19937 random(1);
    std::vector<double> numbers(count);
    for(double& number : numbers)
        if(data == Data::integers)
            number = int(random() % 5) - 2;
        else if(is_integer_type)
            number = int(random() % 15) - 7;
        else // from 1/16 to 1, since some GPUs flush the subnormal values of the smaller types
            number = (random() % 2 ? 1 : -1) * (1 + 15 * (random() / 0x1p32)) / 16;
    return numbers;
}

// `Computed` is the type to which the instance declares that it rounds this input.
template <class T, class Computed = T>
struct Input : Tensor
{
    Input(const Layout& layout, Data data)
        : Tensor(layout, layout.size * sizeof(T)),
          numbers(random_numbers(size, data, to_double(from_double<T>(0.5)) != 0.5))
    {
        std::vector<T> stored;
        for(double& number : numbers)
        {
            stored.push_back(from_double<T>(to_double(from_double<Computed>(number))));
            number = to_double(stored.back());
        }
        check(hipMemcpy(device.address, stored.data(), device.size, hipMemcpyHostToDevice));
    }

    // For int4. `nibbles` names the element that each half byte of a dword holds, from the lowest.
    Input(const Layout& layout, Data data, const char* nibbles)
        : Tensor(layout, layout.size / 2), numbers(random_numbers(size, data, true))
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

    std::vector<double> numbers;
};

template <class T>
struct Output : Tensor
{
    explicit Output(const Layout& layout) : Tensor(layout, layout.size * sizeof(T)) {}

    // The elements along `axes`, and how many of those between them have been written.
    std::pair<std::vector<double>, std::size_t> download() const
    {
        std::vector<T> stored(size);
        check(hipMemcpy(stored.data(), device.address, device.size, hipMemcpyDeviceToHost));
        T untouched;
        std::memset(static_cast<void*>(&untouched), 0xFF, sizeof(T));
        std::vector<double> values;
        for(const auto offset : offsets)
            values.push_back(to_double(std::exchange(stored[offset], untouched)));
        const auto is_written = [&](const T& x) { return std::memcmp(&x, &untouched, sizeof(T)) != 0; };
        return {values, std::count_if(stored.begin(), stored.end(), is_written)};
    }
};
