// A sum of products, and the largest size that it had on the way.
struct Sum
{
    void add(const double* a, const double* b, index_t count)
    {
        for(index_t i = 0; i < count; ++i)
        {
            total += a[i] * b[i];
            peak = std::max(peak, std::abs(total));
        }
    }

    double total = 0, peak = 0;
};

// The gap between 1 and the next value of a type, or 0 for an integer.
template <class T>
double precision()
{
    double gap = 1;
    while(to_double(from_double<T>(1 + gap / 2)) == 1 + gap / 2 && 1 + gap / 2 > 1)
        gap /= 2;
    return gap < 1 ? gap : 0;
}

// Empty if the output is right. Otherwise it says how many values are wrong, and the first.
std::string compare(const Output<CType>& output,
                    const std::vector<double>& expected,
                    const std::vector<Sum>& sums,
                    index_t parts)
{
    const double rounding = std::max(precision<CType>(), precision<COpInput>());
    double mean_size      = 0;
    for(const double value : expected)
        mean_size += std::isfinite(value) ? std::abs(value) / expected.size() : 0;

    const auto allowed_error = [&](std::size_t i) {
        // An operation may approximate its function differently on the GPU.
        if(!(std::is_same_v<AOp, Unchanged> && std::is_same_v<BOp, Unchanged> &&
             std::is_same_v<COp, Unchanged>))
            return std::max(2 * parts * rounding, 1e-3) * (std::abs(expected[i]) + mean_size / 100);
        // Integers are exact up to 2 / rounding. Each part of a split K is rounded, and each
        // addition of one, and none of them is larger than twice the peak.
        if(parts > 1)
            return 2 * parts * std::floor(sums[i].peak * rounding);
        return std::floor(std::abs(expected[i]) * rounding);
    };

    const auto found  = output.download();
    std::size_t wrong = 0, first = 0;
    for(std::size_t i = 0; i < found.size(); ++i)
    {
        const bool is_same =
            found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]));
        const bool is_near =
            std::isfinite(expected[i]) && std::abs(found[i] - expected[i]) <= allowed_error(i);
        if(!is_same && !is_near && wrong++ == 0)
            first = i;
    }
    if(wrong == 0)
        return "";
    std::ostringstream text;
    text << wrong << " of " << found.size() << " values differ; the first, at "
         << output.place(first) << ", is " << found[first] << " and should be " << expected[first];
    return text.str();
}
