template <class Op>
constexpr bool is_plain = std::is_same_v<Op, Unchanged>;

// A number that initializes a member or a parameter of any arithmetic type.
struct AnyNumber
{
    template <class T>
        requires(!std::is_class_v<T> && !std::is_pointer_v<T>)
    operator T() const
    {
        if constexpr(std::is_same_v<T, ck::bhalf_t>)
            return from_double<T>(value);
        else
            return static_cast<T>(static_cast<std::conditional_t<std::is_integral_v<T>, long, double>>(value));
    }

    double value;
};

// An element-wise operation with as many numbers as it takes: the given ones, and then ours. Ours
// are neither 0 nor 1, which would hide a part of it, and the first two make a range to clamp to.
template <class Op, class... Numbers>
Op with_state(const std::vector<double>& given, Numbers... numbers)
{
    constexpr std::array ours{-6., 10., 3., 5., 2., 7., 4., 9.};
    constexpr std::size_t next = sizeof...(Numbers);
    constexpr bool is_whole    = requires { Op{numbers...}; };
    if constexpr(next < ours.size() && (!is_whole || requires { Op{numbers..., AnyNumber{}}; }))
        return with_state<Op>(given, numbers..., AnyNumber{next < given.size() ? given[next] : ours[next]});
    else if(given.size() > next)
        throw std::runtime_error("the epilogue takes " + std::to_string(next) + " numbers, not " + std::to_string(given.size()));
    else
        return Op{numbers...};
}

struct Operations
{
    explicit Operations(const Problem& problem) : c(with_state<COp>(problem.state())) {}

    AOp a = with_state<AOp>({});
    BOp b = with_state<BOp>({});
    COp c;
};
