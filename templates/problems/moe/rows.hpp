// A matrix whose rows may have gaps.
struct Rows
{
    template <class T>
    __device__ T& at(int64_t row, int column) const
    {
        return static_cast<T*>(const_cast<void*>(data))[row * ld + column];
    }

    const void* data;
    int64_t ld;
    int count, length;
};

// No tensor of a launch has 2^31 elements.
inline int blocks_for(int64_t thread_count) { return limits::divide_up(thread_count, threads); }
__device__ inline unsigned own_index() { return blockIdx.x * threads + threadIdx.x; }

template <class T>
constexpr float largest_value = std::is_same_v<T, float>            ? 1 // for scales, which stay as they are
                                : std::is_same_v<T, int8_t>         ? 127
                                : std::is_same_v<T, ck::f8_fnuz_t>  ? 240
                                : std::is_same_v<T, ck::f8_ocp_t>   ? 448
                                                                    : 57344;

// Unlike fmax, it passes a NaN on.
__device__ inline float larger(float a, float b) { return a > b || a != a ? a : b; }

// A team of threads finds the scale of so many elements of a row, with which their largest just fits.
template <class From, class To, int Team>
__global__ void __launch_bounds__(threads) find_scales(Rows rows, int length, int in_a_row, float* scales)
{
    __shared__ float shared[threads];
    const int index = own_index() / Team, row = index / in_a_row, first = index % in_a_row * length;
    float largest = 0;
    for(int column = first + threadIdx.x % Team; row < rows.count && column < min(first + length, rows.length); column += Team)
        largest = larger(largest, fabsf(ck::type_convert<float>(rows.at<From>(row, column))));
    for(int apart = 1; apart < Team; apart *= 2)
    {
        shared[threadIdx.x] = largest;
        ck::block_sync_lds();
        largest = larger(largest, shared[threadIdx.x ^ apart]);
        ck::block_sync_lds();
    }
    if(row < rows.count && threadIdx.x % Team == 0)
        scales[index] = larger(largest / largest_value<To>, std::numeric_limits<float>::min());
}

struct RowScales
{
    const float* data;
    int in_a_row, length; // with none in a row, all rows share one
};

// Into rows without gaps, which are padded with zeros to this length.
template <class From, class To>
__global__ void __launch_bounds__(threads) convert_rows(Rows rows, To* converted, int length, RowScales scales = {})
{
    const int row = own_index() / length, column = own_index() % length;
    if(row >= rows.count)
        return;
    To& result = converted[own_index()];
    if(column >= rows.length)
        result = ck::type_convert<To>(0.f);
    else if constexpr(std::is_same_v<From, To>)
        result = rows.at<From>(row, column);
    else
    {
        const float scaled = ck::type_convert<float>(rows.at<From>(row, column)) / scales.data[row * scales.in_a_row + column / scales.length];
        const float within = fminf(fmaxf(scaled, -largest_value<To>), largest_value<To>); // a NaN lives on in the scale
        if constexpr(std::is_same_v<To, int8_t>)
            result = rintf(within);
        else
            result = ck::f8_convert_rne<To>(within);
    }
}

// Adds up the `topk` rows of each token in f32.
template <class T>
__global__ void __launch_bounds__(threads) add_rows(const T* rows, int topk, int length, Rows sums)
{
    const int token = own_index() / sums.length, column = own_index() % sums.length;
    if(token >= sums.count)
        return;
    float sum = 0;
    for(int place = 0; place < topk; ++place)
        sum += ck::type_convert<float>(rows[(token * topk + place) * length + column]);
    sums.at<T>(token, column) = ck::type_convert<T>(sum);
}
