template <class Op>
constexpr bool is_plain = std::is_same_v<Op, Unchanged>;

// An element-wise operation with as many numbers as it takes: the given ones, and then ours. Ours
// are neither 0 nor 1, which would hide a part of it, and the first two make a range to clamp to.
template <class Op>
struct Operation
{
    static constexpr std::size_t count = launcher::number_count<Op>();

    explicit Operation(const std::vector<double>& given = {})
    {
        if(given.size() > count)
            throw std::runtime_error("the epilogue takes " + std::to_string(count) + " numbers, not " + std::to_string(given.size()));
        std::copy(given.begin(), given.end(), numbers.begin());
        if constexpr(count > 0)
            op.emplace(*launcher::operation_from<Op>(state()));
        else
            op.emplace();
    }

    State state() const { return {numbers.data(), count, count > 0 ? nullptr : &*op}; }

    std::array<double, 8> numbers{-6, 10, 3, 5, 2, 7, 4, 9};
    std::optional<Op> op;
};
