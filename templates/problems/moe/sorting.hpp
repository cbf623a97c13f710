// The rows in the order of their experts, with each expert's padded to whole blocks.
struct Sort
{
    int* counts;    // for each expert
    int* starts;    // the number of sorted rows, and then the first block of each expert and the end
    int* experts;   // for each block
    int* tokens;    // for each sorted row, its token and, from bit 24, its place among the token's experts
    int* rows;      // the same as one number
    float* weights; // and its routing weight
};

struct Sums
{
    int before, of_all;
};

// Over the threads of a block.
__device__ inline Sums sums_of(int own)
{
    __shared__ int shared[threads];
    Sums sums{0, own};
    for(int apart = 1; apart < threads; apart *= 2)
    {
        shared[threadIdx.x] = sums.of_all;
        ck::block_sync_lds();
        const int other = shared[threadIdx.x ^ apart];
        ck::block_sync_lds();
        sums = {sums.before + (threadIdx.x & apart ? other : 0), sums.of_all + other};
    }
    return sums;
}

// In both kernels, each block has one expert, and each thread looks at every 256th row.
__device__ inline int count_of_a_thread(const int32_t* ids, int rows)
{
    int count = 0;
    for(int row = threadIdx.x; row < rows; row += threads)
        count += ids[row] == int(blockIdx.x);
    return count;
}

__global__ void __launch_bounds__(threads) count_rows(const int32_t* ids, int rows, int* counts)
{
    const int count = sums_of(count_of_a_thread(ids, rows)).of_all;
    if(threadIdx.x == 0)
        counts[blockIdx.x] = count;
}

__global__ void __launch_bounds__(threads) sort_rows(const int32_t* ids, const float* weights, int tokens, int topk, int block, Sort sort)
{
    const int expert = blockIdx.x, rows = tokens * topk, count = sort.counts[expert];
    const bool is_last = expert + 1 == int(gridDim.x);
    if(count == 0 && !is_last)
        return;
    int earlier = 0;
    for(int other = threadIdx.x; other < expert; other += threads)
        earlier += (sort.counts[other] + block - 1) / block;
    const int first = sums_of(earlier).of_all, end = first + (count + block - 1) / block;
    if(threadIdx.x == 0)
    {
        sort.starts[1 + expert] = first;
        sort.starts[2 + expert] = end;
        if(is_last)
            sort.starts[0] = end * block;
    }
    for(int own = first + threadIdx.x; own < end; own += threads)
        sort.experts[own] = expert;

    const auto put = [&](int place, int row, float weight) {
        sort.tokens[place]  = row / topk | (row % topk) << 24;
        sort.rows[place]    = row;
        sort.weights[place] = weight;
    };
    int place = first * block + sums_of(count_of_a_thread(ids, rows)).before;
    for(int row = threadIdx.x; row < rows; row += threads)
        if(ids[row] == expert)
            put(place++, row, weights[row]);
    for(place = first * block + count + threadIdx.x; place < end * block; place += threads)
        put(place, rows, 0); // CK skips a token past the last
}
