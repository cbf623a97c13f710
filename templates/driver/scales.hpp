// One factor for each block of rows and of K.
template <class T>
struct Scales : Input<T>
{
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
