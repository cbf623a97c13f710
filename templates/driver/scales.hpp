// One factor for each block of rows and of K. A block size of 0 stands for a whole matrix.
template <class T>
struct Scales : Input<T>
{
    Scales(const Layout& of, int64_t K_, int64_t rows, int64_t k, const char* order, Data data)
        : Scales(of.count / K_, K_, rows ? rows : of.index_strides[of.axes[0]] / K_, k ? k : K_, order, data)
    {
    }

    Scales(int64_t rows, int64_t K_, int64_t block_rows_, int64_t block_k_, const char* order, Data data)
        : Input<T>(Layout(blocks((rows - 1) / block_rows_ + 1, (K_ - 1) / block_k_ + 1), "RK", order), data),
          K(K_), block_rows(block_rows_), block_k(block_k_)
    {
    }

    static Lengths blocks(int64_t rows, int64_t k) { return { {'R', rows}, {'K', k} }; }

    double of_element(int64_t index) const
    {
        return this->number(index / K / block_rows * this->lengths['K'] + index % K / block_k);
    }

    int64_t K, block_rows, block_k;
};

// A power of two for each 32 elements of a row, in the order of docs/microscaling.md.
struct MxScales : Tensor
{
    MxScales(int64_t rows, int64_t K_, Data data) : MxScales(shuffled((rows + 31) / 32, (K_ + 255) / 256), K_, data) {}

    MxScales(const Layout& layout, int64_t K_, Data data) : Tensor(layout, layout.size), K(K_)
    {
        for(const double number : random_numbers(std::min(size, period), Data::integers, true))
            stored.push_back(bias + (data == Data::integers ? number > 0 : number - 2));
        device.fill_with(stored.data(), stored.size());
    }

    static Layout shuffled(int64_t of_32_rows, int64_t of_8_scales)
    {
        return { { {'P', of_32_rows}, {'Q', 2}, {'L', 16}, {'O', of_8_scales}, {'W', 2}, {'I', 4} }, "PQLOWI", "POILWQ"};
    }

    double of_element(int64_t index) const
    {
        return std::ldexp(1, stored[offset_of(index / K * index_strides['L'] + index % K / 32) % period] - bias);
    }

    static constexpr int bias = 127;
    int64_t K;
    std::vector<uint8_t> stored;
};
