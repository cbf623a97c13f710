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

// A longer input repeats. Its period has a large prime factor, so a misplaced read still shows.
constexpr int64_t period = 16 * 65521;

struct Tensor : Layout
{
    Tensor(const Layout& layout, std::size_t bytes) : Layout(layout), device(bytes) {}

    DeviceBytes device;
};

// fp4 or fp6. The elements of a pack follow each other from its lowest bit on.
struct Minifloat
{
    int bits() const { return 1 + exponent_bits + mantissa_bits; }

    double value_of(int code) const
    {
        const int mantissa = code % (1 << mantissa_bits), exponent = (code >> mantissa_bits) % (1 << exponent_bits);
        const int bias     = (1 << (exponent_bits - 1)) - 1;
        const double size  = std::ldexp(mantissa + (exponent > 0 ? 1 << mantissa_bits : 0), std::max(exponent, 1) - bias - mantissa_bits);
        return code >> (bits() - 1) ? -size : size;
    }

    int code_near(double number) const
    {
        int best = 0;
        for(int code = 1; code < 1 << bits(); ++code)
            best = std::abs(value_of(code) - number) < std::abs(value_of(best) - number) ? code : best;
        return best;
    }

    int exponent_bits, mantissa_bits, in_a_pack;
};

// `Computed` is the type to which the instance declares that it rounds this input.
template <class T, class Computed = T>
struct Input : Tensor
{
    Input(const Layout& layout, Data data)
        : Tensor(layout, layout.size * sizeof(T)),
          numbers(random_numbers(std::min(size, period), data, to_double(from_double<T>(0.5)) != 0.5))
    {
        std::vector<T> stored;
        for(double& number : numbers)
        {
            stored.push_back(from_double<T>(to_double(from_double<Computed>(number))));
            number = to_double(stored.back());
        }
        device.fill_with(stored.data(), stored.size() * sizeof(T));
    }

    // For int4. `nibbles` names the element that each half byte of a dword holds, from the lowest.
    Input(const Layout& layout, Data data, const char* nibbles)
        : Tensor(layout, layout.size / 2), numbers(random_numbers(std::min(size, period), data, true))
    {
        std::vector<uint8_t> stored(numbers.size() / 2);
        for(std::size_t i = 0; i < numbers.size(); ++i)
        {
            const std::size_t element = i / 8 * 8 + (nibbles[i % 8] - '0');
            const int nibble          = numbers.at(element) + 8; // CK's int4 counts from -8
            stored.at(i / 2) |= i % 2 == 0 ? nibble : nibble << 4;
        }
        device.fill_with(stored.data(), stored.size());
    }

    Input(const Layout& layout, Data data, Minifloat format)
        : Tensor(layout, layout.size / format.in_a_pack * sizeof(T)), numbers(random_numbers(std::min(size, period), data, false))
    {
        std::vector<uint8_t> stored(numbers.size() / format.in_a_pack * sizeof(T));
        for(std::size_t i = 0; i < numbers.size(); ++i)
        {
            const int code = format.code_near(data == Data::reals ? 6 * numbers[i] : numbers[i]); // each holds 6
            numbers[i]     = format.value_of(code);
            const std::size_t first = i / format.in_a_pack * sizeof(T) * 8 + i % format.in_a_pack * format.bits();
            for(int bit = 0; bit < format.bits(); ++bit)
                stored.at((first + bit) / 8) |= (code >> bit & 1) << (first + bit) % 8;
        }
        device.fill_with(stored.data(), stored.size());
    }

    double number(int64_t index) const { return numbers[offset_of(index) % period]; }
    T at(int64_t index) const { return from_double<T>(number(index)); }

    template <class Op>
    double after(Op op, int64_t index) const
    {
        if constexpr(std::is_same_v<Op, Unchanged>)
            return number(index);
        else
        {
            T result;
            op(result, at(index));
            return to_double(result);
        }
    }

    std::vector<double> numbers;
};

// The values of an input as the reference multiplies them, in lines along its last axis.
struct Lines
{
    const double* operator[](int64_t line)
    {
        auto& values = known[line];
        for(int64_t i = values.size(); i < length; ++i)
            values.push_back(value_at(line * length + i));
        return values.data();
    }

    int64_t length;
    std::function<double(int64_t)> value_at;
    std::unordered_map<int64_t, std::vector<double>> known{};
};

// Some elements of the output.
struct Elements
{
    std::vector<int64_t> indices;
    std::vector<double> values;
    std::size_t overwritten_gaps = 0;
};

template <class T>
struct Output : Tensor
{
    explicit Output(const Layout& layout) : Tensor(layout, layout.size * sizeof(T)) {}

    Elements all() const
    {
        Elements elements;
        add_to(elements, 0, size, true);
        return elements;
    }

    // The first and the last element, as far as they were written.
    Elements corners(bool keeps_unwritten) const
    {
        Elements elements;
        for(const int64_t offset : {int64_t{0}, size - 1})
            add_to(elements, offset, 1, keeps_unwritten);
        return elements;
    }

    // Adds about so many of the elements in the sampled pages.
    void add_sample(Elements& elements, std::size_t count, bool keeps_unwritten, bool skips_zeros) const
    {
        constexpr int64_t of_a_page = DeviceBytes::page / sizeof(T);
        Elements sampled;
        for(const int64_t page : device.sampled_pages())
            add_to(sampled, page * of_a_page, std::min(of_a_page, size - page * of_a_page), keeps_unwritten, skips_zeros);
        for(std::size_t i = 0; i < sampled.indices.size(); i += sampled.indices.size() / count | 1)
        {
            elements.indices.push_back(sampled.indices[i]);
            elements.values.push_back(sampled.values[i]);
        }
        elements.overwritten_gaps += sampled.overwritten_gaps;
    }

    private:
    void add_to(Elements& elements, int64_t first, int64_t length, bool keeps_unwritten, bool skips_zeros = false) const
    {
        std::vector<T> stored(length);
        check(hipMemcpy(stored.data(), device.address + first * sizeof(T), length * sizeof(T), hipMemcpyDeviceToHost));
        constexpr uint64_t ones = -1;
        for(int64_t i = 0; i < length; ++i)
        {
            const bool is_written = std::memcmp(&stored[i], &ones, sizeof(T)) != 0;
            if((!is_written && !keeps_unwritten) || (skips_zeros && to_double(stored[i]) == 0))
                continue;
            if(const auto index = index_at(first + i))
            {
                elements.indices.push_back(*index);
                elements.values.push_back(to_double(stored[i]));
            }
            else
                elements.overwritten_gaps += is_written;
        }
    }
};
