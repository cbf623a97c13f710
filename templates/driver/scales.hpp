// One factor for each block of rows and of K.
template <class T>
struct Scales : Input<T>
{
    Scales(index_t rows, index_t K_, index_t block_rows_, index_t block_k_, const char* order, Data data)
        : Input<T>(Layout(blocks((rows - 1) / block_rows_ + 1, (K_ - 1) / block_k_ + 1), "RK", order), data),
          K(K_), block_rows(block_rows_), block_k(block_k_)
    {
    }

    static Lengths blocks(index_t rows, index_t k) { return { {'R', rows}, {'K', k} }; }

    std::vector<double> times(std::vector<double> matrix) const
    {
        for(std::size_t i = 0; i < matrix.size(); ++i)
        {
            const std::size_t row = i / K / block_rows, k = i % K / block_k;
            matrix[i] *= to_double(this->at(row * this->lengths.at('K') + k));
        }
        return matrix;
    }

    index_t K, block_rows, block_k;
};
