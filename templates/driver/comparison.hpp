// A sum of products, and what its rounding errors depend on.
struct Sum
{
    void add(const double* a, const double* b, int64_t count)
    {
        for(int64_t i = 0; i < count; ++i)
        {
            total += a[i] * b[i];
            magnitude += std::abs(a[i] * b[i]);
            peak = std::max(peak, std::abs(total));
        }
        terms += count;
    }

    double total = 0, magnitude = 0, peak = 0, terms = 0;
    double uncertainty = 0; // if the total is itself made from sums, how far those may move it
};

// The gap between 1 and the next value of a type, or 0 for an integer.
template <class T>
double precision()
{
    static const double found = [] {
        double gap = 1;
        while(to_double(from_double<T>(1 + gap / 2)) == 1 + gap / 2 && 1 + gap / 2 > 1)
            gap /= 2;
        return gap < 1 ? gap : 0;
    }();
    return found;
}

// How far rounding to a type may move a value. Integers are exact up to 2 / precision.
// No type that ck-gen knows has subnormal values above 1/64.
template <class T>
double rounding(double value, Data data)
{
    const double gap = std::max(std::abs(value), sizeof(T) < 4 ? 1. / 64 : 0) * precision<T>();
    return data == Data::integers ? std::floor(gap) : gap;
}

// An operation on an input may round its result differently on the GPU.
template <class Op, class T>
double input_error()
{
    if constexpr(is_plain<Op>)
        return 0;
    else
        return precision<T>();
}

// Those that are rounded before they are added: of a split K, and of a batch that is too large.
struct Parts
{
    int64_t of_split, of_batch;
};

// How far a sum may be off before the epilogue. Only the types of the tensors and of the sum count.
double sum_error(const Sum& sum, Parts parts, Data data)
{
    // Each part is rounded, and so is each addition of one.
    const auto of_each    = [](int64_t count, double error) { return count > 1 ? 2 * count * error : 0; };
    const double of_parts = of_each(parts.of_split, rounding<PartType>(sum.peak, data)) + of_each(parts.of_batch, rounding<CType>(sum.peak, data));
    if(data == Data::integers || sum.terms == 0)
        return of_parts + sum.uncertainty;
    // The errors of many roundings add up as their square root does.
    const double of_additions = 2 * std::sqrt(sum.terms) * precision<SumType>() * sum.magnitude;
    const double of_inputs    = input_error<AOp, AType>() + input_error<BOp, BType>();
    return of_parts + of_additions + 4 * of_inputs * sum.magnitude / std::sqrt(sum.terms);
}

struct Expected
{
    double value, allowed_error;
};

// `epilogue` takes a sum and its place among the sums, and returns that element.
template <class Epilogue>
std::vector<Expected> expected_output(const std::vector<Sum>& sums, Epilogue epilogue, Parts parts, Data data)
{
    constexpr bool has_operations = !(is_plain<AOp> && is_plain<BOp> && is_plain<COp>);
    std::vector<Expected> output;
    double mean_size = 0;
    for(std::size_t i = 0; i < sums.size(); ++i)
    {
        const double total = sums[i].total;
        double error       = sum_error(sums[i], parts, data);
        if(!has_operations && precision<CType>() > 0)
        {
            // The shuffle may round once before the output does.
            const int roundings = std::is_same_v<COpInput, CType> || std::is_same_v<COpInput, SumType> ? 1 : 2;
            error += roundings * rounding<CType>(std::abs(total) + error, data);
            output.push_back({to_double(from_double<CType>(total)), error});
            continue;
        }
        error += rounding<COpInput>(total, data);
        const double value = epilogue(total, i);
        const double below = epilogue(total - error, i), above = epilogue(total + error, i);
        output.push_back({value, std::fmax(std::abs(below - value), std::abs(above - value))});
        mean_size += std::isfinite(value) ? std::abs(value) / sums.size() : 0;
    }
    // An operation may approximate its function differently on the GPU.
    const double share = std::max(2 * std::max(precision<CType>(), precision<COpInput>()), 1e-3);
    if(has_operations)
        for(auto& [value, allowed_error] : output)
            allowed_error += share * (std::abs(value) + mean_size / 100);
    return output;
}

bool is_same_number(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// Many a wrong kernel would write the one value too.
bool is_all_one_value(const std::vector<Expected>& output)
{
    const double first = output.front().value;
    const auto is_first = [&](const Expected& other) { return is_same_number(other.value, first); };
    const bool is_telling_alone = output.size() == 1 && std::isnormal(first);
    return !is_telling_alone && std::all_of(output.begin(), output.end(), is_first);
}

// Empty if the output is right. Otherwise it says how many values are wrong, and the first.
std::string compare(const Layout& output, const Elements& elements, const std::vector<Expected>& expected)
{
    const auto& [indices, found, overwritten_gaps] = elements;
    std::size_t wrong = 0, first = 0;
    for(std::size_t i = 0; i < found.size(); ++i)
    {
        const auto [value, allowed_error] = expected[i];
        const bool is_near = std::isfinite(value) && std::abs(found[i] - value) <= allowed_error;
        if(!is_same_number(found[i], value) && !is_near && (wrong++ == 0 || indices[i] < indices[first]))
            first = i;
    }
    std::ostringstream text;
    if(wrong > 0)
        text << wrong << " of " << found.size() << " values differ; the first, at "
             << output.place(indices[first]) << ", is " << found[first] << " and should be "
             << expected[first].value;
    else if(overwritten_gaps > 0)
        text << overwritten_gaps << " values in the gaps of the output were overwritten";
    return text.str();
}
