// Sizes by name, such as "M=128,N=64". One with several axes is written "image=8x6".
struct Problem
{
    Problem(const std::string& text_) : text(text_) {}

    std::vector<int64_t> all(const std::string& name) const
    {
        if(!has(name))
            throw std::runtime_error("the problem " + text + " lacks " + name + "=");
        std::istringstream numbers(text.substr(start_of(name)));
        const int64_t least = name == "pad" || name == "gap" || name.starts_with("ld") ? 0 : 1;
        std::vector<int64_t> values;
        do
        {
            if(!(numbers >> values.emplace_back()) || values.back() < least)
                throw std::runtime_error("the problem " + text + " has no size for " + name);
        } while(numbers.get() == 'x');
        return values;
    }
    int64_t operator[](const std::string& name) const { return all(name)[0]; }
    int64_t optional(const std::string& name) const { return has(name) ? (*this)[name] : 0; }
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
using Lengths = std::map<char, int64_t>;

// The elements that are added to the stride of each axis, by its letter.
using Gaps = std::map<char, int64_t>;

// Where a tensor's elements lie. The reference counts them along `axes`, and in memory they follow
// `order`. Along an axis that `order` lacks, the tensor repeats.
struct Layout
{
    Layout(const Lengths& lengths_, const std::string& axes_, const std::string& order_, const Gaps& gaps = {})
        : axes(axes_), order(order_)
    {
        for(const auto [axis, length] : lengths_)
            lengths[axis] = length;
        int64_t step = 1;
        for(const char axis : std::string(order.rbegin(), order.rend()))
        {
            step += gaps.contains(axis) ? gaps.at(axis) : 0;
            strides[axis] = step;
            size += (lengths[axis] - 1) * step;
            step *= lengths[axis];
        }
        for(const char axis : std::string(axes.rbegin(), axes.rend()))
            index_strides[axis] = std::exchange(count, count * lengths[axis]);
    }

    int64_t offset_of(int64_t index) const
    {
        int64_t offset = 0;
        for(const char axis : axes)
            if(lengths[axis] > 1)
                offset += index / index_strides[axis] % lengths[axis] * strides[axis];
        return offset;
    }

    // Nothing for an offset in a gap.
    std::optional<int64_t> index_at(int64_t offset) const
    {
        int64_t index = 0;
        for(const char axis : order)
            if(lengths[axis] > 1)
            {
                const int64_t steps = std::min(offset / strides[axis], lengths[axis] - 1);
                index += steps * index_strides[axis];
                offset -= steps * strides[axis];
            }
        return offset == 0 ? std::optional(index) : std::nullopt;
    }

    // Such as "M=3 N=17".
    std::string place(int64_t index) const
    {
        std::string text;
        for(const char axis : axes)
            if(lengths[axis] > 1)
                text += " " + (axis + ("=" + std::to_string(index / index_strides[axis] % lengths[axis])));
        return text.empty() ? "0" : text.substr(1);
    }

    std::string axes, order;
    std::array<int64_t, 128> lengths{}, strides{}, index_strides{}; // by letter
    int64_t count = 1;                                              // of its elements
    int64_t size  = 1;                                              // from the first to the last
};
